"""MCP servers: their rows, the sessions kept with them, and their tools."""
