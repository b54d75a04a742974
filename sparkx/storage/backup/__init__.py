"""One file that holds a whole install, and the way back from it."""
