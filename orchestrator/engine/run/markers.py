"""Marker files that say who has an open run, beside the journal.

They let the hook leave early when nothing governs its caller (G9), and keep refusing when the
journal of an open run is damaged or gone (G7). This module must not import sqlite3.
"""

from __future__ import annotations

import os
from binascii import crc32

from orchestrator.journal.home import journal_path
from orchestrator.worktree.roots import TAG, git_folder, worktrees_above

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from orchestrator.journal.store import RunRow

RELEASED = "released-"


def may_be_governed(home: str, session: str | None, folders: Iterable[str]) -> bool:
    try:
        return bool(marked_runs(home, session, folders))
    except FileNotFoundError:
        # A journal restored from a backup has no markers, so the journal itself must be read.
        return os.path.exists(journal_path(home))
    except NotADirectoryError:
        return False
    except OSError:
        return True


def marked_runs(
    home: str, session: str | None, folders: Iterable[str], *, every: bool = False
) -> list[str]:
    """The open runs of a session and of the worktrees around these folders.

    If there are none, or with `every`, those of worktrees that were moved here are looked for too.
    """
    names = os.listdir(marker_folder(home))
    if not names:
        return []
    chains = [worktrees_above(folder) for folder in folders]
    keys = {path for chain in chains for path in chain} | {session or ""}
    prefixes = tuple(map(_prefix, keys))
    runs = []
    for name in names:
        if name.startswith(prefixes) and _read(home, name) in {*keys, ""}:  # an empty marker counts
            runs.append(name.partition("-")[2])
    if every or not runs:
        runs += [run for chain in chains for run in _moved_runs(home, names, chain)]
    return runs


def _moved_runs(home: str, names: list[str], above: list[str]) -> list[str]:
    """The runs whose worktree is now among `above`, or left that path with nothing in its place."""
    marked = {name.partition("-")[2] for name in names}
    prefixes = tuple(_prefix(inode_key(path)) for path in above)
    hinted = {name.partition("-")[2] for name in names if name.startswith(prefixes)}
    for folder in filter(None, map(git_folder, above)):
        if os.access(folder, os.R_OK):
            hinted |= marked & {name.removeprefix(TAG) for name in os.listdir(folder)}
    gone = not os.path.isdir(above[0])
    if not (hinted or gone):
        return []
    from orchestrator.engine.run.anchors import Anchor

    left = [run for run in marked if gone and Anchor(home, run).former_root(above[0])]
    return left + [run for run in hinted if Anchor(home, run).has_come_to(above)]


def inode_key(folder: str) -> str:
    """The key of a marker that still fits the folder after a rename."""
    try:
        return f"inode {os.stat(folder).st_ino}"
    except OSError:
        return "no inode"


def is_anchored(home: str, row: RunRow) -> bool:
    """Whether the run's folder seems to be where its row says. It is cheap enough for each call."""
    marker = os.path.join(marker_folder(home), _prefix(inode_key(row.root)) + row.id)
    return not row.displaced and os.path.exists(marker) and os.path.realpath(row.root) == row.root


def mark(home: str, run: str, key: str) -> None:
    """Note that a run governs a session or a worktree, given by its id or its root."""
    folder = marker_folder(home)
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, _prefix(key) + run), "wb") as marker:
        marker.write(os.fsencode(key))
        marker.flush()
        os.fsync(marker.fileno())


def unmark(home: str, run: str) -> None:
    from orchestrator.engine.run.anchors import Anchor

    for name in _names(home, run):
        _remove(home, name)
    Anchor(home, run).remove()


def unmark_other_roots(home: str, run: str, root: str) -> None:
    for name in _names(home, run):
        if (key := _read(home, name)) and key != root and os.path.isabs(key):
            _remove(home, name)


def all_marked(home: str) -> dict[str, list[str]]:
    """Every marked run, with the sessions and the worktree that it governs."""
    folder = marker_folder(home)
    found: dict[str, list[str]] = {}
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        found.setdefault(name.partition("-")[2], []).append(_read(home, name) or "")
    return found


def release(home: str, run: str) -> None:
    """Release a run without writing any data, and note that its closing is not yet recorded."""
    folder = marker_folder(home)
    for name in os.listdir(folder):
        if name.endswith(f"-{run}"):
            os.replace(os.path.join(folder, name), os.path.join(home, RELEASED + run))


def is_released(home: str, run: str) -> bool:
    return os.path.exists(os.path.join(home, RELEASED + run))


def marker_folder(home: str) -> str:
    return os.path.join(home, "open")


def _names(home: str, run: str) -> list[str]:
    folder = marker_folder(home)
    names = os.listdir(folder) if os.path.isdir(folder) else ()
    return [name for name in names if name.endswith(f"-{run}")]


def _remove(home: str, name: str) -> None:
    try:
        os.remove(os.path.join(marker_folder(home), name))
    except FileNotFoundError:
        pass


def _prefix(key: str) -> str:
    return f"{crc32(os.fsencode(key)):08x}-"


def _read(home: str, name: str) -> str | None:
    try:
        with open(os.path.join(marker_folder(home), name), "rb") as marker:
            return os.fsdecode(marker.read())
    except FileNotFoundError:
        return None
