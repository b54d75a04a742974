"""Stored answers, and telling when a question is the same as theirs."""
