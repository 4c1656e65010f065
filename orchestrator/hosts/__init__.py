"""Agent hosts: the registry of them, a folder for each, and the parts that they share.

The shared parts are `hook/`, `server/` (MCP), `setup/` (init, doctor and uninstall) and
`headless/` (for `modegate run`). They learn about a host only through this registry.

A host's folder holds:

    __init__.py   `TRAITS`, see `protocol.Traits`
    adapter.py    translates the host's events and our replies, see `protocol.Adapter`
    install.py    `INSTALLER`, if `modegate init` can set the host up
    headless.py   `AGENT`, if `modegate run` can drive the host
"""

from __future__ import annotations

import sys

from orchestrator.errors import BadInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from orchestrator.hosts.protocol import Adapter, Traits

# Each host's name, and its folder. `init` sets up the first one when it finds none installed.
HOSTS = {
    "claude-code": "claude_code",
    "codex": "codex",
    "copilot": "copilot",
    "cursor": "cursor",
    "gemini": "gemini",
    "opencode": "opencode",
    "pi": "pi",
    "amplifier": "amplifier",
}


def load(host: str, part: str = "") -> Any:
    """One module of a host's folder. It is imported only now, so a hook loads no other host."""
    module = f"{__name__}.{HOSTS[host]}.{part}".rstrip(".")
    __import__(module)  # importlib would be one more import for the hook
    return sys.modules[module]


def hosts_with(part: str) -> list[str]:
    """The hosts whose folder has this module, such as "headless"."""
    from importlib.util import find_spec

    return [host for host, folder in HOSTS.items() if find_spec(f"{__name__}.{folder}.{part}")]


def traits_of(host: str) -> Traits:
    traits: Traits = load(host).TRAITS
    return traits


def all_traits() -> list[Traits]:
    return [traits_of(host) for host in HOSTS]


def uses_hook(host: str) -> bool:
    return host in HOSTS and not traits_of(host).in_process


def hook_hosts() -> list[str]:
    return [host for host in HOSTS if uses_hook(host)]


def adapter_for(host: str) -> Adapter:
    if not uses_hook(host):
        raise BadInput(f"Unknown host {host!r}. Use one of: {', '.join(hook_hosts())}.")
    adapter: Adapter = load(host, "adapter")
    return adapter
