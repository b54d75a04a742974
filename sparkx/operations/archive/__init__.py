"""A knowledge base as one file. docs/kb-export.md describes the format."""
