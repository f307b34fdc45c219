"""One MCP endpoint in front of our own tools and those of the user's other servers."""
