"""Projects, and the files that a person and their agents keep in them."""
