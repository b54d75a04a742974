"""The graph as a person browses it, one node and its neighbours at a time."""
