"""What an operator sees of an install: the doctor, its load, metrics and exported traces."""
