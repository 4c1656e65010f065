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
    forced = _given(parsed, "-f", "--force")
    if subcommand == "stash" and operands[:1] in (["drop"], ["clear"]):
        call.does(DISCARD)
    elif subcommand in ("clean", "stash"):
        _remove_untracked(call, parsed)
    elif subcommand in ("update-ref", "reflog"):
        if _given(parsed, "--all") or any("stash" in word for word in operands):
            call.does(DISCARD)  # the list of stashes is a reflog
    elif subcommand in _FORCED and (parsed.unknown or _given(parsed, *_FORCED[subcommand])):
        _overwrite_edits(call, [":/"])
    elif subcommand == "reset" and _given(parsed, "--merge"):
        for path in _edited(call, [":/"], "--cached"):
            call.shell.log.touch(DISCARD, path)
    elif subcommand == "checkout-index" and forced and "--prefix" not in flags:
        _overwrite_edits(call, operands or [":/"])
    elif subcommand == "mv":
        if forced and operands:
            *sources, target = operands
            inside = [os.path.join(target, os.path.basename(source)) for source in sources]
            _overwrite_edits(call, inside if call.is_folder(target) else [target])
    elif subcommand == "worktree":
        if forced and "remove" in call.args:
            _remove_worktrees(call, operands)
    elif subcommand == "submodule":
        if forced and {"deinit", "update"} & {*call.args}:
            named = [word for word in operands if word != "deinit"] or [":/"]
            for path in filter(os.path.isdir, _edited(call, named, "--ignore-submodules=none")):
                call.shell.log.touch(DISCARD, path)
    elif subcommand == "checkout" or "tracked" in parsed.row.operands:
        if subcommand == "checkout" and "--" not in flags:
            operands = [word for word in operands if call.exists(word) or "*" in word]
        _overwrite_edits(call, operands or ([":/"] if _given(parsed, "-p", "--patch") else []))


def _given(parsed: table.Parsed, *names: str) -> bool:
    """Whether one of these flags was given. git accepts the start of a long flag."""
    return any(name.startswith(flag) for flag in parsed.flags if flag != "--" for name in names)


def _overwrite_edits(call: Invocation, pathspecs: list[str]) -> None:
    for path in _edited(call, pathspecs) if pathspecs else ():
        _discard(call, path)


def _edited(call: Invocation, pathspecs: list[str], *options: str) -> list[str]:
    """The paths that differ from HEAD. Where they cannot be known, it logs an unknown discard."""
    found: list[str] = []
    for folder in call.shell.state.folders:
        if not known(folder + "".join(pathspecs)):
            call.does(DISCARD)
            continue
        diff = ["diff", "-z", "--name-only", "--no-renames", "--no-relative", *options, "HEAD"]
        names = _listed(folder, [*diff, "--", *pathspecs]) or ()
        found += (os.path.join(worktree(folder), name) for name in names)
    return found


def _remove_worktrees(call: Invocation, names: list[str]) -> None:
    """git takes a worktree's path, or the last parts of it."""
    named = {os.path.realpath(path) for name in names for path in call.paths(name) if known(path)}
    endings = tuple(os.sep + name.rstrip(os.sep) for name in names)
    for folder in filter(known, call.shell.state.folders):
        for line in _listed(folder, ["worktree", "list", "--porcelain", "-z"]) or ():
            key, _, path = line.partition(" ")
            meant = key == "worktree" and (path in named or path.endswith(endings))
            if meant and _listed(path, ["status", "-z"]):
                # A run does not know whose edits lie in a worktree that is nested in its own.
                nested = path.startswith(os.path.join(call.shell.project, ""))
                call.does(DISCARD) if nested else call.shell.log.touch(DISCARD, path)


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
