"""git's ways to remove what is not committed, which nothing can bring back."""

from __future__ import annotations

import os

from orchestrator.policy.effects import DISCARD, WRITE
from orchestrator.policy.shell import table
from orchestrator.policy.shell.invocation import Invocation, worktree
from orchestrator.policy.shell.values import known

# The flags with which a subcommand overwrites every edited file.
_FORCED = {
    "reset": ("--hard",),
    "checkout": ("-f", "--force"),
    "switch": ("-f", "--force", "--discard-changes"),
    "read-tree": ("--reset",),
}


def judge(call: Invocation, parsed: table.Parsed) -> None:
    subcommand, flags, operands = call.args[0], parsed.flags.keys(), parsed.operands
    if subcommand == "stash" and operands[:1] in (["drop"], ["clear"]):
        call.does(DISCARD)
    elif subcommand in ("clean", "stash"):
        _remove_untracked(call, parsed)
    elif subcommand in ("update-ref", "reflog") and any("stash" in word for word in operands):
        call.does(DISCARD)
    elif subcommand in _FORCED and (parsed.unknown or any(_forces(subcommand, f) for f in flags)):
        _overwrite_edits(call, [":/"])
    elif "tracked" in parsed.row.operands and subcommand != "mv":
        _overwrite_edits(call, operands)
    elif subcommand == "checkout":
        paths = [word for word in operands if "--" in flags or call.exists(word) or "*" in word]
        _overwrite_edits(call, paths)


def _forces(subcommand: str, flag: str) -> bool:
    """git accepts the start of a long flag."""
    return flag != "--" and any(full.startswith(flag) for full in _FORCED[subcommand])


def _overwrite_edits(call: Invocation, pathspecs: list[str]) -> None:
    if not pathspecs:
        return
    for folder in call.shell.state.folders:
        if not known(folder + "".join(pathspecs)):
            call.does(DISCARD)
            continue
        edited = ["diff", "-z", "--name-only", "--no-renames", "--no-relative", "HEAD", "--"]
        for name in _listed(folder, edited + pathspecs) or ():
            _discard(call, os.path.join(worktree(folder), name))


def _discard(call: Invocation, path: str) -> None:
    call.writes_tree(path)
    call.shell.log.touch(DISCARD, path)


def _remove_untracked(call: Invocation, parsed: table.Parsed) -> None:
    """Hook settings and rules are often untracked or ignored, so these commands can remove them."""
    flags, cleans = parsed.flags.keys(), call.args[0] == "clean"
    ignored_too = flags & ({"-x", "-X"} if cleans else {"-a", "--all"})
    if not (cleans or ignored_too or flags & {"-u", "--include-untracked"}):
        return
    folder = call.shell.state.folder if cleans else worktree(call.shell.state.folder)
    pathspecs = parsed.operands if cleans or "--" in flags else []
    # A listing made now says nothing about what earlier commands will have changed by then.
    reliable = not call.shell.log.written and known(folder + "".join(pathspecs))
    untracked = ["ls-files", "-z", "--others", "--directory"]
    untracked += [] if ignored_too else ["--exclude-standard"]
    listed = _listed(folder, [*untracked, "--", *pathspecs]) if reliable else None
    paths = [os.path.join(folder, name) for name in listed or ()]
    if listed is None or "-e" in flags or "--exclude" in flags:
        paths += [path for name in pathspecs or [folder] for path in call.paths(name)]
    for path in paths:
        _discard(call, path) if cleans else call.writes_tree(path)
    if parsed.unknown:
        call.does(WRITE)


def _listed(folder: str, arguments: list[str]) -> list[str] | None:
    import subprocess

    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]
