"""Reading a definition's file, and pointing at positions in it."""

import re
import textwrap
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from orchestrator.definitions.load.pins import without_logins
from orchestrator.definitions.problems import DefinitionError, Problem

MAX_BYTES = 1024 * 1024
BUILT_IN = "built-in:"

_FENCE = re.compile(r"([ \t]*)---[ \t]*")


@dataclass(frozen=True)
class Source:
    """A file. `label` is the same on every machine; `shown` is what a person can open."""

    path: Path
    label: str
    shown: str

    @property
    def built_in(self) -> bool:
        return self.label.startswith(BUILT_IN)

    @property
    def bundle(self) -> str | None:
        return self.label[1:].partition(":")[0] if self.label.startswith("@") else None

    @cached_property
    def text(self) -> str:
        try:
            if not self.path.is_file():
                raise self._unreadable("unreadable-file", "this is not a regular file")
            if self.path.stat().st_size > MAX_BYTES:
                raise self._unreadable("too-large", "the file is over the limit of 1 MiB")
            return self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object[: error.start].count(b"\n") + 1
            message = "this is not UTF-8 text; save the file as UTF-8"
            raise self._unreadable("unreadable-file", message, line) from None
        except OSError as error:
            raise self._unreadable("unreadable-file", f"cannot read: {error.strerror}") from None

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def _unreadable(self, rule: str, message: str, line: int = 1) -> DefinitionError:
        return DefinitionError([Problem(self.shown, line, 1, rule, message, "", self.path)])


class Location(NamedTuple):
    """A line and column in a file, where a problem can be reported."""

    source: Source
    line: int = 1
    column: int = 1

    def problem(self, rule: str, message: str) -> Problem:
        source = self.source
        excerpt = without_logins(source.lines[min(self.line, len(source.lines)) - 1][:2200])[:200]
        return Problem(source.shown, self.line, self.column, rule, message, excerpt, source.path)

    def failure(self, rule: str, message: str) -> DefinitionError:
        return DefinitionError([self.problem(rule, message)])


@dataclass(frozen=True)
class Fragment:
    """Whole lines of a file, starting at `line`."""

    source: Source
    text: str
    line: int = 1

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def at(self, offset: int) -> Location:
        index = bisect_right(self._starts, offset) - 1
        return Location(self.source, self.line + index, offset - self._starts[index] + 1)


def split_frontmatter(source: Source) -> tuple[Fragment | None, Fragment]:
    """A Markdown file's YAML, if it has any, and its body. Either fence may be indented."""
    lines = source.lines
    filled = [number for number, line in enumerate(lines) if line.strip()]
    fences = [number for number in filled if _FENCE.fullmatch(lines[number])]
    if len(fences) < 2 or fences[0] != filled[0]:
        return None, Fragment(source, source.text)
    # A more deeply indented `---` may be part of a block scalar. In that case it closes the
    # frontmatter only if no other fence does.
    margin = max(_indent(lines[filled[0]]), _indent(lines[filled[1]]))
    opening = fences[0]
    closing = next((n for n in fences[1:] if _indent(lines[n]) <= margin), fences[1])
    if _indent(lines[fences[1]]) > margin and not _in_block_scalar(lines[opening : fences[1]]):
        closing = fences[1]
    body = "\n".join(lines[closing + 1 :])
    if _indent(lines[closing]):
        body = textwrap.dedent(body)
    frontmatter = Fragment(source, "\n".join(lines[opening + 1 : closing]) + "\n", opening + 2)
    return frontmatter, Fragment(source, body, closing + 2)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _in_block_scalar(lines: list[str]) -> bool:
    """Whether the last of these lines belongs to a `|` or `>` value."""
    depth = None
    for line in filter(str.strip, lines):
        if depth is None or _indent(line) <= depth:
            depth = _indent(line) if re.search(r":[ \t]+[|>][+-]?$", line.rstrip()) else None
    return depth is not None
