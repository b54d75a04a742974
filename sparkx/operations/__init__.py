"""Work on the whole installation."""
