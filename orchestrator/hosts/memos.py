"""Small files in the state folder, in which one of our processes leaves a fact for a later one.

Each hook event is a new process, so this is how the hook remembers what is no part of a record.
Agents can neither read nor write these files while a run is open (G6).
"""

from __future__ import annotations

import json
import os
import time
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The kinds of memo, each with its key -> its value. A kind is the name of a folder on disk.
LAST_FIRED = "fired"  # (host, worktree) -> nothing; the file's time says when the hook last ran
TICKETS = "tickets"  # a call of the mode tool -> who made it
SCHEDULED = "scheduled"  # a command that an agent scheduled as a prompt -> nothing
SUBAGENTS = "subagents"  # a subagent's id -> its type
PARENTS = "parents"  # a subagent's own session -> the top session above it, and its type
WINDOWS = "windows"  # (a host's process, its folder) -> its latest session
AFTER_CALL_WANTED = "follow-ups"  # empty files, see `hook.after_call`

WEEK = 7 * 24 * 3600  # Claude Code's scheduled prompts last this long.
LIFETIMES = {
    TICKETS: 24 * 3600,
    **dict.fromkeys((SCHEDULED, SUBAGENTS, WINDOWS, PARENTS, AFTER_CALL_WANTED), WEEK),
}


def _path(home: str, kind: str, key: object) -> str:
    # The key is stored too, and compared on reading, so a checksum is enough for the name.
    return os.path.join(home, "hosts", kind, f"{crc32(ascii(key).encode()):08x}")


def leave(home: str, kind: str, key: object, value: object = None) -> None:
    path = _path(home, kind, key)
    os.makedirs(home, mode=0o700, exist_ok=True)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        json.dump([ascii(key), value], file)


def find(home: str, kind: str, key: object, *, take: bool = False) -> tuple[float, Any] | None:
    """When a memo was left, and its value. With `take`, the memo is also deleted."""
    path = _path(home, kind, key)
    try:
        with open(path, encoding="utf-8") as file:
            (stored, value), when = json.load(file), os.stat(path).st_mtime
        if stored != ascii(key) or time.time() - when > LIFETIMES.get(kind, float("inf")):
            return None
        if take:
            os.unlink(path)
    except (FileNotFoundError, ValueError):
        return None
    return when, value


def touch(home: str, kind: str, key: object) -> None:
    try:
        os.utime(_path(home, kind, key))
    except FileNotFoundError:
        leave(home, kind, key)


def sweep(home: str) -> None:
    """Delete what has expired, such as the ticket of a call that the person refused."""
    from pathlib import Path

    for kind, lifetime in LIFETIMES.items():
        for path in Path(home, "hosts", kind).glob("*"):
            try:
                if time.time() - path.stat().st_mtime > lifetime:
                    path.unlink()
            except OSError:  # It has just been taken. If not, the next sweep tries again.
                pass
