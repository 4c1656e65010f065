"""The name that all clones of one remote share."""

import os
import re
from urllib.parse import unquote

from orchestrator.worktree.git import Git

_URL = re.compile(r"[a-z+]+://(?:.*@)?([^/:]*)[^/]*([^?#]*)", re.I)
_SCP = re.compile(r"(?:[^/]*@)?([^/:]+):(.*)")


def of_remote(git: Git) -> str | None:
    """The address of `origin`, or else of the first remote."""
    remotes = sorted(git.line("remote").split(), key=lambda name: name != "origin")
    url = git.line("ls-remote", "--get-url", "--", remotes[0]) if remotes else None
    return plain(url, str(git.root)) if url else None


def plain(url: str, root: str) -> str:
    """Its host and path alone, so that ssh and https agree and no password is kept."""
    if url.startswith("file://"):
        address = os.path.realpath(unquote(url.removeprefix("file://")))
    elif found := _URL.match(url) or _SCP.match(url):
        address = f"{found[1].lower()}/{found[2].strip('/')}"
    else:
        address = os.path.realpath(os.path.join(root, url))
    return address.removesuffix(".git").rstrip("/")
