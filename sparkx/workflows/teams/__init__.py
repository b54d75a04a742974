"""Teams of agents that write to each other, as a node of a flow."""
