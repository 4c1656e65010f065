"""Reading an event that may lack a field, as one in a damaged or forged record can."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def or_none(read: Callable[[], T]) -> T | None:
    """The field that `read` returns, as in `or_none(lambda: event.gate)`, or None if missing."""
    try:
        return read()
    except KeyError:
        return None
