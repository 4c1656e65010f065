"""The MCP server. It offers the `mode` tool and, in resident mode, also answers the hook."""
