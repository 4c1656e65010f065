"""Small files under the state home, by which one of a host's processes informs another.

Agents can neither read nor write there while a run is open (G6).
"""

from __future__ import annotations

import json
import os
import time
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FIRED = "fired"  # (host, worktree): when its hook last ran
TICKETS = "tickets"  # a call of the mode tool: who made it
SCHEDULED = "scheduled"  # a command's text: an agent arranged for it to come back as a prompt
SUBAGENTS = "subagents"  # a subagent's id: its type
PARENTS = "parents"  # a subagent's own session: the top session above it, and its type
WINDOWS = "windows"  # (a host's process, its folder): its latest session
FOLLOW_UPS = "follow-ups"  # see `follow_ups`

WEEK = 7 * 24 * 3600  # Claude Code's scheduled prompts last this long.
LIFETIMES = {
    TICKETS: 24 * 3600,
    **dict.fromkeys((SCHEDULED, SUBAGENTS, WINDOWS, PARENTS, FOLLOW_UPS), WEEK),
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
    """When a trace was left, and its value."""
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
            except OSError:  # Its owner has just taken it, or the next sweep can try again.
                pass
