"""Stored conversations, citations, feedback and traces."""
