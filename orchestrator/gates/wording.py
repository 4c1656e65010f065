"""Keeps what a gate tells the agent short."""

from collections.abc import Sequence

MAX_LINES = 10
CARRIED = " (carried over from an earlier base, as the patch is the same)"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def few(lines: Sequence[str], limit: int = MAX_LINES) -> list[str]:
    """The first lines, and how many were left out."""
    rest = [f"... and {len(lines) - limit} more"] if len(lines) > limit else []
    return [*lines[:limit], *rest]
