"""Memory for any client that can set a base URL."""
