"""SparkX as an MCP server."""
