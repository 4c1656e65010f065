"""Finding the sections of a Markdown text by their headings."""

import re
from typing import NamedTuple

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})")


class Section(NamedTuple):
    """`start` is the heading's line. `end` is the line after the section and its subsections."""

    title: str
    level: int
    start: int
    end: int


def sections(lines: list[str]) -> list[Section]:
    """Every section in order. A `#` line in a code block is not a heading."""
    found: list[Section] = []
    unfinished: list[int] = []
    fence = ""
    for number, line in enumerate(lines):
        mark = _FENCE.match(line)
        if fence:
            if mark and mark[1].startswith(fence) and not line[mark.end() :].strip():
                fence = ""
        elif mark:
            fence = mark[1]
        elif heading := _HEADING.match(line):
            level = len(heading[1])
            while unfinished and found[unfinished[-1]].level >= level:
                index = unfinished.pop()
                found[index] = found[index]._replace(end=number)
            unfinished.append(len(found))
            found.append(Section(heading[2].strip(), level, number, len(lines)))
    return found


def anchored(lines: list[str], anchor: str) -> list[Section]:
    """The sections that an anchor names: `Steps` at any level, `## Steps` at that level alone."""
    title = anchor.lstrip("#")
    level = len(anchor) - len(title)
    return [
        section
        for section in sections(lines)
        if section.title.casefold() == title.strip().casefold() and level in (0, section.level)
    ]
