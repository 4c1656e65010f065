"""Marker files that say who has an open run, beside the journal.

They let the hook leave early when nothing governs its caller (G9), and keep refusing when the
journal of an open run is damaged or gone (G7). This module must not import sqlite3.
"""

from __future__ import annotations

import os
from binascii import crc32

from orchestrator.journal.home import journal_path
from orchestrator.worktree.roots import worktrees_above

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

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


def marked_runs(home: str, session: str | None, folders: Iterable[str]) -> list[str]:
    """The open runs of a session and of the worktrees around these folders."""
    names = os.listdir(marker_folder(home))
    if not names:
        return []
    keys = {path for folder in folders for path in worktrees_above(folder)} | {session or ""}
    prefixes = tuple(map(_prefix, keys))
    runs = []
    for name in names:
        if name.startswith(prefixes) and _read(home, name) in {*keys, ""}:  # an empty marker counts
            runs.append(name.partition("-")[2])
    return runs


def mark(home: str, run: str, key: str) -> None:
    """Note that a run governs a session or a worktree, given by its id or its root."""
    folder = marker_folder(home)
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, _prefix(key) + run), "wb") as marker:
        marker.write(os.fsencode(key))
        marker.flush()
        os.fsync(marker.fileno())


def unmark(home: str, run: str) -> None:
    folder = marker_folder(home)
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if name.endswith(f"-{run}"):
            try:
                os.remove(os.path.join(folder, name))
            except FileNotFoundError:
                pass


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


def _prefix(key: str) -> str:
    return f"{crc32(os.fsencode(key)):08x}-"


def _read(home: str, name: str) -> str | None:
    try:
        with open(os.path.join(marker_folder(home), name), "rb") as marker:
            return os.fsdecode(marker.read())
    except FileNotFoundError:
        return None
