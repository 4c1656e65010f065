"""What a run changed: the files that its record names, and their lines if git has them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from orchestrator.engine.moves.statement import predicate_of
from orchestrator.engine.run.state import Run
from orchestrator.gates.wording import counted
from orchestrator.worktree.tree import unquoted

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_NAME = re.compile(r"^(?:--- |\+\+\+ |rename to )(?!/dev/null)(.*?)\t?$", re.M)


@dataclass
class Change:
    """`lacks` says what the record cannot tell."""

    files: list[dict[str, Any]] = field(default_factory=list)  # path, status, added, removed
    total: int = 0  # `files` may have only the first of them
    tree: str = ""
    lacks: str | None = None

    @property
    def sentence(self) -> str:
        if not self.total:
            return "No files are named" if self.lacks else "No files changed"
        added, removed = (sum(f[key] or 0 for f in self.files) for key in ("added", "removed"))
        lines = f", +{added:,} -{removed:,}" if added or removed else ""
        return f"{counted(self.total, 'file')} changed{lines}"


def change_of(run: Run) -> Change:
    if noted := run.change:
        keys = ("path", "status", "added", "removed")
        files = [{key: dict(file)[key] for key in keys} for file in noted.files]
        change = Change(files, int(noted.total), str(noted.tree))
        if change.total > len(files):
            change.lacks = f"The record names and counts only the first {len(files):,}."
        elif not run.seal and run.outcome != "finished":
            change.lacks = "This is the change as gates last saw it. Later edits are not in it."
        return change
    if not run.workflow:
        return Change(lacks="The record of a bare mode does not list the files that changed.")
    if run.started.upstream is None and run.seal:
        changes = predicate_of(run.seal.envelope)["changes"]
        files = [
            {"path": path, "status": "changed" if entry else "deleted"}
            | dict.fromkeys(("added", "removed"))
            for path, entry in changes.items()
        ]
        lacks = "An earlier version of Modegate made this record, which has no line counts."
        return Change(files, len(files), str(run.flow.sealed_tree), lacks)
    if run.started.upstream is None:
        return Change(
            lacks="An earlier version of Modegate began this record, and listed no files."
        )
    if run.outcome == "finished":
        return Change()
    return Change(lacks="Files are listed once gates have seen a change.")


def line_counts(file: dict[str, Any]) -> str:
    """For a file with none, what happened to it."""
    if file["added"] is None:
        return str(file["status"])
    return f"+{file['added']} -{file['removed']}"


class Line(NamedTuple):
    text: str  # with its +, - or space; a hunk's heading has neither number
    old: int | None = None
    new: int | None = None


def by_file(patch: str) -> dict[str, Sequence[Line]]:
    """A patch's lines, under the name that each file has after it."""
    files: dict[str, Sequence[Line]] = {}
    for part in re.split(r"^diff --git ", patch, flags=re.M):
        heading, mark, hunks = part.partition("\n@@ ")
        if names := _NAME.findall(heading):
            name = unquoted(names[-1].encode())
            moved = [Line(row) for row in heading.split("\n") if row.startswith("rename from ")]
            files[name[2:] if mark else name] = [*moved, *_numbered((mark + hunks).split("\n"))]
    return files


def _numbered(rows: Sequence[str]) -> Iterator[Line]:
    old = new = 0
    for row in rows:
        if found := _HUNK.match(row):
            old, new = int(found[1]), int(found[2])
            yield Line(row)
        elif row[:1] in (" ", "+", "-"):
            in_old, in_new = row[0] != "+", row[0] != "-"
            yield Line(row.removesuffix("\r"), old if in_old else None, new if in_new else None)
            old, new = old + in_old, new + in_new
