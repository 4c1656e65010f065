"""Agent hosts: an adapter each, the hook entry point, the MCP server, install and doctor."""
