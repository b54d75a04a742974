"""The write path: from a file to searchable chunks."""
