"""Git's own account of where lines came from."""

import re
from typing import NamedTuple

from orchestrator.worktree.git import Git, records
from orchestrator.worktree.tree import unquoted

_ENTRY = re.compile(rb"^([0-9a-f]{40,}) (\d+) \d+.*?^filename ([^\n]*)\n\t([^\n]*)\n", re.M | re.S)
_HUNK = re.compile(rb"^@@ \S+ \+(\d+)(?:,(\d+))?", re.M)


class Source(NamedTuple):
    """Where a line first stood. It is the same in every later commit that has the line."""

    commit: str  # all zeros if it is not committed
    path: str
    number: int


def blame(git: Git, path: str, commit: str | None) -> list[tuple[Source, bytes]]:
    """Each line with its source, in a commit or else on disk."""
    flags = ("--line-porcelain", "--no-textconv", "--ignore-revs-file=")
    output = git("blame", *flags, *filter(None, [commit]), "--", path)
    return [
        (Source(id_.decode(), unquoted(name), int(number)), text)
        for id_, number, name, text in _ENTRY.findall(output)
    ]


def added(git: Git, old: str, new: str) -> list[int]:
    """The numbers of the lines that one blob has gained over another."""
    flags = ("-U0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv")
    hunks = _HUNK.findall(git("diff", *flags, "--ignore-cr-at-eol", old, new))
    return [int(start) + step for start, count in hunks for step in range(int(count or 1))]


class Edit(NamedTuple):
    commit: str
    path: str
    status: str  # A, M, D or T
    before: str  # a blob's id, or "" for none
    after: str


def edits(git: Git, *selection: str) -> list[Edit]:
    """What the commits that `git log` selects did, oldest first. Merges are passed over."""
    flags = ("--no-show-signature", "--format=%H", "--raw", "--no-abbrev", "--no-renames", "-z")
    order = ("--root", "--topo-order", "--reverse", "--no-follow", "--no-color")
    rows, found, commit = iter(records(git("log", *flags, *order, *selection))), [], ""
    for row in map(str.strip, rows):
        if row.startswith(":"):
            _, _, old, new, status = row.split()
            blobs = (id_ if id_.strip("0") else "" for id_ in (old, new))
            found.append(Edit(commit, next(rows), status, *blobs))
        else:
            commit = row
    return found
