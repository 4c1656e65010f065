"""Passages that only some modes read: `<!-- mode:NAME -->` ... `<!-- /mode -->`."""

import re
from collections.abc import Container, Iterator
from itertools import pairwise
from typing import NamedTuple

# Text that begins like a marker must be a valid marker, so that a typo cannot reach the agent.
_START = re.compile(r"<!--\s*(?:mode\s*:|/\s*mode(?!-?\w))", re.IGNORECASE)
_MARKER = re.compile(r"<!--[ \t]*(?:mode:([\w.,\- \t]{1,500}?)|/mode[ \t]*)-->")
_REST_OF_LINE = re.compile(r"[ \t]*(?:\n|\Z)")


class Span(NamedTuple):
    """Text between markers. With no `modes`, every mode reads it."""

    modes: frozenset[str]
    text: str
    offset: int  # of the marker that opened the latest region


class Fault(NamedTuple):
    offset: int
    message: str
    unknown: str | None = None  # the name, when the fault is that no mode has it


def parse(text: str, modes: Container[str]) -> tuple[list[Span], list[Fault]]:
    """Split a text at its markers, and find every misuse of them."""
    spans: list[Span] = []
    faults: list[Fault] = []
    inside: frozenset[str] = frozenset()
    position = opened_at = 0
    for marker in _markers(text, faults):
        at = marker.start()
        start, end = _extent(text, marker, position)
        spans.append(Span(inside, text[position:start], opened_at))
        position = end
        if marker[1] is None:
            if not inside:
                faults.append(Fault(at, "this marker closes a region, but none is open"))
            inside = frozenset()
            continue
        if inside:
            faults.append(Fault(at, "regions cannot be nested; close the one before this first"))
        names = [name.strip() for name in marker[1].split(",")]
        faults += [Fault(at, f"there is no mode '{n}'", n) for n in names if n not in modes]
        inside, opened_at = frozenset(names), at
    if inside:
        faults.append(Fault(opened_at, "this region is never closed; end it with <!-- /mode -->"))
    spans.append(Span(inside, text[position:], opened_at))
    if not faults and _joins_into_marker(spans):
        faults.append(Fault(opened_at, "the text around the regions joins up into a new marker"))
    return spans, sorted(faults, key=lambda fault: fault.offset)


def render(spans: list[Span], mode: str | None) -> str:
    """The text as one mode reads it."""
    return "".join(span.text for span in spans if not span.modes or mode in span.modes)


def pairs(spans: list[Span]) -> list[int]:
    """The offset of each region that is directly followed by a region for different modes.

    Such a pair holds two versions of one passage.
    """
    solid = [span for span in spans if span.modes or span.text.strip()]
    return [
        one.offset
        for one, other in pairwise(solid)
        if one.modes and other.modes and not one.modes & other.modes
    ]


def _markers(text: str, faults: list[Fault]) -> Iterator[re.Match[str]]:
    for start in _START.finditer(text):
        if marker := _MARKER.match(text, start.start()):
            yield marker
        else:
            message = "malformed marker; write <!-- mode:NAME --> or <!-- /mode -->"
            faults.append(Fault(start.start(), message))


def _extent(text: str, marker: re.Match[str], floor: int) -> tuple[int, int]:
    """The range of text to remove for a marker: its whole line, if nothing else is on it."""
    start = floor + len(text[floor : marker.start()].rstrip(" \t"))
    rest = _REST_OF_LINE.match(text, marker.end())
    if rest and (start == 0 or text[start - 1] == "\n"):
        return start, rest.end()
    return marker.span()


def _joins_into_marker(spans: list[Span]) -> bool:
    named = {name for span in spans for name in span.modes}
    return any(_START.search(render(spans, mode)) for mode in [None, *named])
