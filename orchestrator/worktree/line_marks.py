"""Marks by which a change's lines are known again, once a squash has taken its commits away.

A line's mark is four characters of its digest, which is enough to line two versions up.
"""

import hashlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

MAX_LINES = 20_000  # of a file that is marked
_WIDTH, _CONTEXT = 4, 2
_EDGE = "----"  # stands before a file's first line, and after its last

# A stretch of a file is the marks of lines that were there, of lines that were added, of lines
# that were there, and so on in turn.
Stretch = list[str]


def marks_of(content: bytes, salt: str) -> list[str]:
    """Lines are numbered from 1, as the edge comes first. Line endings make no difference."""
    lines = content.removesuffix(b"\n").split(b"\n") if content else []
    prefix = salt.encode(errors="replace")
    digests = (hashlib.sha256(prefix + line.rstrip(b"\r")).digest() for line in lines)
    return [_EDGE, *(b64encode(digest[:3]).decode() for digest in digests), _EDGE]


def stretches(marks: Sequence[str], added: Iterable[int]) -> list[Stretch]:
    """The added lines, by their numbers, with the lines around them."""
    new = set(added)
    near = {at + step for at in new for step in range(-_CONTEXT, _CONTEXT + 1)}
    found: list[Stretch] = []
    for at in sorted(near.intersection(range(len(marks)))):
        if at - 1 not in near or not found:
            found.append([""])
        if (at in new) != (len(found[-1]) % 2 == 0):
            found[-1].append("")
        found[-1][-1] += marks[at]
    return found


def find(wanted: Sequence[Stretch], marks: Sequence[str]) -> tuple[set[int], bool]:
    """The numbers of the added lines that a file has, and whether every stretch is there whole.

    A line that is not unique counts only beside a neighbour, as any blank line would match alone.
    """
    lines = [
        (text[at : at + _WIDTH], part % 2 == 1)
        for stretch in wanted
        for part, text in enumerate(stretch)
        for at in range(0, len(text), _WIDTH)
    ]
    matcher = SequenceMatcher(None, [mark for mark, _ in lines], marks, autojunk=False)
    found: dict[int, int] = {}
    for start, at, size in matcher.get_matching_blocks():
        if size > 1 or (size and marks.count(marks[at]) == 1):
            found |= {start + step: at + step for step in range(size)}
    return {at for index, at in found.items() if lines[index][1]}, len(found) == len(lines)
