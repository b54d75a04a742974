"""What /search, /why and /trace read out of a stored trace."""
