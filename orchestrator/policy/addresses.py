"""The machine that a URL or a git remote's address leads to."""

import re

_LOOPBACK = r"(?:[\w-]+\.)*localhost|127(?:\.\d{1,3}){3}|0\.0\.0\.0|\[::1\]"
# Strict, so that no client can read another host in it: `localhost@example.com` has none.
_URL = r"(?i)(?:https?://)?(?:[\w.~%-]+(?::[\w.~%-]*)?@)?([\w.-]+|\[::1\])(?::\d*)?(?:[/?#]|\Z)"
_REMOTE = r"(?i)(?:[a-z+]+://)(?:[^/@]*@)?([\w.-]+)|(?:[^/@]*@)?([\w.-]+):"


def host_of(url: str) -> str | None:
    found = re.match(_URL, url, re.ASCII)
    return found[1].lower() if found else None


def is_loopback(url: str) -> bool:
    return bool(re.fullmatch(_LOOPBACK, host_of(url) or ""))


def remote_host(address: str) -> str | None:
    """The host in an address of git's, or None for a folder."""
    found = None if address.startswith("file:") else re.match(_REMOTE, address)
    return (found[1] or found[2]).lower() if found else None
