"""Events, and the hash that ties each to the one before it (G8)."""

from __future__ import annotations

import json
import sys
import time

try:  # `hashlib` loads OpenSSL, which takes a tenth of a hook call. `random` avoids it so too.
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

# The format of the store's tables and of an export's lines. A run's first event states it.
FORMAT = 1
GENESIS = "0" * 64


def canonical(value: object) -> str:
    """One spelling for each JSON value. ASCII only, so any file name survives."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def digest(value: object) -> str:
    return str(sha256(canonical(value).encode()).hexdigest())


def now() -> str:
    """The time in UTC, for people. Order comes from `seq`, so a clock set back harms nothing."""
    seconds, millis = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{millis:03}Z"


class Event:
    """One line of a record. Read `data` through the event's own class in `journal.events`."""

    __slots__ = ("actor", "data", "hash", "prev", "seq", "time", "type")

    def __init__(
        self,
        seq: int,
        type: str,
        time: str,
        actor: str,
        data: Mapping[str, object],
        prev: str,
        hash: str | None = None,
    ) -> None:
        self.seq = seq
        self.type = type
        self.time = time
        self.actor = actor
        self.data = data
        self.prev = prev
        self.hash = self.true_hash() if hash is None else hash

    def content(self) -> dict[str, Any]:
        """All that the hash covers."""
        return {
            "seq": self.seq,
            "type": self.type,
            "time": self.time,
            "actor": self.actor,
            "data": self.data,
            "prev": self.prev,
        }

    def true_hash(self) -> str:
        return digest(self.content())

    def to_json(self) -> dict[str, Any]:
        return {**self.content(), "hash": self.hash}
