"""Keeps what a gate tells the agent short."""

import json
from collections.abc import Sequence
from typing import Any

MAX_LINES = 10
CARRIED = " (carried over from an earlier base, as the patch is the same)"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def few(lines: Sequence[str], limit: int = MAX_LINES) -> list[str]:
    """The first lines, and how many were left out."""
    rest = [f"... and {len(lines) - limit} more"] if len(lines) > limit else []
    return [*lines[:limit], *rest]


def readable(value: Any) -> list[str]:
    """Text as it was written, also in an object's fields, and anything else as JSON."""
    if isinstance(value, dict) and any(isinstance(part, str) for part in value.values()):
        lines = []
        for key, part in value.items():
            first, *rest = readable(part) or [""]
            block = [f"{key!r}:" if not key.isprintable() else f"{key}:", first, *rest]
            lines += [block[0], *(f"  {x}" for x in block[1:])] if rest else [" ".join(block)]
        return lines
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    return text.splitlines()
