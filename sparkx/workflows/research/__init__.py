"""Deep research, as a node of a flow."""
