"""What agents can do besides answering: MCP servers, built-in tools, the workspace, the sandbox and skills."""
