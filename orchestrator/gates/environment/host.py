"""The variables that a host keeps from its MCP server. The hook imports this, so it stays light."""

import os
import sys

_host: dict[str, str] = {}


def at_hand() -> dict[str, str]:
    """This process's variables, over those of its host."""
    return {**_host, **os.environ}


def take_from_host() -> None:
    """For the MCP server, which some hosts start with only a few of their own variables."""
    if sys.platform == "linux":
        try:
            with open(f"/proc/{os.getppid()}/environ", "rb") as file:
                entries = os.fsdecode(file.read()).split("\0")
        except OSError:
            return
        _host.update(entry.partition("=")[::2] for entry in entries if entry.find("=") > 0)
