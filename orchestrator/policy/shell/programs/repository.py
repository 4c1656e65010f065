"""The git repository that a command works on: where it keeps its settings, and its remotes."""

from __future__ import annotations

import os
import re

from orchestrator.policy.addresses import remote_host
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.values import known

RECONFIGURED = "git reconfigured"  # a fact: this call of git was given settings of its own


def git_folders(call: Invocation) -> list[str]:
    """The folders that may hold the settings and refs. If in doubt, that is the project's."""
    facts = call.shell.state.facts
    if "GIT_COMMON_DIR" in facts or "GIT_CONFIG" in facts:
        return [_project_folder(call)]
    if "GIT_DIR" in facts:
        found = [
            _shared(call, path) if known(path) else None for path in call.paths(facts["GIT_DIR"])
        ]
    else:
        found = [_above(call, folder) for folder in call.shell.state.folders]
    return list(dict.fromkeys(folder or _project_folder(call) for folder in found))


def writes(call: Invocation, name: str) -> None:
    """Logs a change to one of git's own files, which are protected."""
    for folder in git_folders(call):
        call.writes(os.path.join(folder, name))


def remotes(call: Invocation, git_folder: str) -> dict[str, list[str]]:
    """Each remote's addresses. There are none if this command has changed the settings."""
    config = os.path.join(git_folder, "config")
    found: dict[str, list[str]] = {}
    name = None
    for line in () if config in call.shell.log.written else call.content(config).splitlines():
        key, _, value = line.strip().partition("=")
        if key.startswith("["):
            section = re.match(r'\[remote "(.*)"\]', line.strip())
            name = section[1] if section else None
        elif name and key.strip().lower() == "url":
            address = value.strip().strip('"')
            if not remote_host(address) and "\0" not in address:
                path = os.path.join(os.path.dirname(git_folder), address.removeprefix("file://"))
                address = os.path.realpath(path)
            found.setdefault(name, []).append(address)
    return found


def project_remotes(call: Invocation) -> set[str]:
    return {address for each in remotes(call, _project_folder(call)).values() for address in each}


def addresses(call: Invocation, remote: str | None) -> list[str]:
    """Where a remote, given by name or address, may lead. None stands for any of them."""
    found = []
    for folder in git_folders(call):
        named = remotes(call, folder)
        every = [address for each in named.values() for address in each]
        found += (every or [""]) if remote is None else named.get(remote, [remote])
    return found


def has_only_own_remotes(call: Invocation, remote: str | None = None) -> bool:
    """Whether this remote, or with None each one, is among those of the run's repository."""
    facts = call.shell.state.facts
    located = "GIT_DIR" in facts or all(_above(call, each) for each in call.shell.state.folders)
    own = {_plain(address) for address in project_remotes(call)}
    return located and {_plain(address) for address in addresses(call, remote)} <= own


def _plain(address: str) -> str:
    return address.rstrip("/").removesuffix(".git")


def _project_folder(call: Invocation) -> str:
    return _above(call, call.shell.project) or os.path.join(call.shell.project, ".git")


def _above(call: Invocation, folder: str) -> str | None:
    """The git folder of the repository around a folder, which this command may have just made."""
    while known(folder) and folder != os.path.dirname(folder):
        entry = os.path.join(folder, ".git")
        if call.shell.log.is_folder(entry):
            return _shared(call, entry)
        if os.path.isfile(entry):  # a linked worktree or a submodule
            pointer = call.content(entry).removeprefix("gitdir:").strip()
            return _shared(call, os.path.join(folder, pointer)) if known(pointer) else None
        if os.path.isfile(os.path.join(folder, "HEAD")) and os.path.isdir(f"{folder}/objects"):
            return _shared(call, folder)
        if folder in call.shell.log.worktrees:
            return None
        folder = os.path.dirname(folder)
    return None


def _shared(call: Invocation, git_folder: str) -> str:
    common = call.content(os.path.join(git_folder, "commondir")).strip()
    return os.path.normpath(os.path.join(git_folder, common) if known(common) else git_folder)
