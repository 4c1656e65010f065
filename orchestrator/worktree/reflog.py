"""Which commits were made in this worktree during a run, as the reflog of its HEAD tells."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.journal.chain import digest
from orchestrator.worktree.git import Git

_GIT = r"(?:merge|pull|rebase|cherry-pick)\b(?:[^:]|:\S)*"  # a command, with its arguments
_SWITCH = re.compile(rf"(?:checkout: moving from \S+ to |{_GIT}\): returning to refs/heads/)(\S+)$")
# These bring HEAD to a commit that was there already. Any other entry is taken to have made one.
_MOVE = re.compile(
    rf"(checkout|reset|clone|initial pull|Branch)\b|{_GIT}\((start|finish|abort)\): "
    rf"|(?!{_GIT}\): ){_GIT}: ([Ff]ast-forward( \(.*\))?|checkout \S+)$"
)


class Made(NamedTuple):
    on_the_branch: set[str]  # on the run's own branch
    elsewhere: set[str]  # on another, while the run was not paused
    complete: bool  # false if the reflog is off, or was emptied


class _Entry(NamedTuple):
    commit: str
    message: str
    mark: str


def mark(git: Git) -> str:
    """Names the newest entry, so that later ones can be told from earlier ones."""
    return next((entry.mark for entry in reversed(_entries(git))), "")


def made_since(
    git: Git, marks: Sequence[str], branches: Sequence[str | None], target: str | None
) -> Made:
    """`marks` are of the run's start, then of each pause and resume in turn.

    `branches` are those that the run has been on, in order.
    """
    entries = _entries(git)
    places = {entry.mark: index for index, entry in enumerate(entries)}
    start, *turns = (places.get(name, -1) for name in marks or [""])
    made = Made(set(), set(), bool(entries) and (start >= 0 or marks[:1] == [""]))
    branch, *later = branches
    on_it = True
    for index, entry in enumerate(entries[start + 1 :], start + 1):
        if switch := _SWITCH.match(entry.message):
            if later[:1] == [switch[1]]:
                branch = later.pop(0)
            on_it = branch in (None, switch[1]) or later[:1] == [None]
        elif not _MOVE.match(entry.message):
            paused = sum(0 <= turn < index for turn in turns) % 2
            if on_it and not (paused and branch == target):
                made.on_the_branch.add(entry.commit)
            elif not paused:
                made.elsewhere.add(entry.commit)
    return made


def _entries(git: Git) -> list[_Entry]:
    """Oldest first."""
    if not git.commit():
        return []
    flags = ("--walk-reflogs", "--no-show-signature", "--date=raw", "--format=%H%x00%gs%x00%gd")
    rows = git.line("log", *flags, "HEAD", "--").split("\n")
    entries, seen = [], Counter[str]()
    for row in filter(None, reversed(rows)):
        seen[row] += 1  # the same thing may be done twice in one second
        commit, message, _ = row.split("\0")
        entries.append(_Entry(commit, message, digest([ascii(row), seen[row]])[-16:]))
    return entries
