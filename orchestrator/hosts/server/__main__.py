"""Hosts' settings start the server as `python -m orchestrator.hosts.server`."""

from orchestrator.hosts.server.mcp_server import serve

if __name__ == "__main__":
    serve()
