"""Reads findings from the text that linters and compilers print."""

import re
from collections.abc import Iterator

from orchestrator.gates.reports.finding import Finding
from orchestrator.gates.sources import ProjectFiles

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ONE_LINE = re.compile(
    r" *(?:vet: |[\xd7!i] )?(.+?)(?::(\d+)(?::\d+)?:?|\((\d+),\d+\):) (.+)"
)  # flake8, tsc, standard
_ARROW = re.compile(r" *--> (.+?):(\d+):\d+$")  # ruff and rustc, below the message
_FRAME = re.compile(r" *(?:,-|╭─)\[(.+?):(\d+):\d+\]$")  # oxlint, likewise
_INDENTED = re.compile(r" +(\d+):\d+ +(.+)")  # eslint, below the file's name
_BIOME = re.compile(r"(.+?)(?::(\d+):\d+)? ([\w/]+) +(?:FIXABLE +)?━+$")
_PYRIGHT = re.compile(r" *(.+?):(\d+):\d+ - (?:error|warning):? (.+)")  # also tsc --pretty
_MAVEN = re.compile(r"\[(?:ERROR|WARN\w*|ant:\w+)\] (?:\[\w+\] )?(.+?):\[?(\d+)[\d,:\]]* (.+)")
# Formatters: ruff and black, Prettier, isort, rustfmt.
_UNFORMATTED = re.compile(
    r"(?:[Ww]ould reformat:?|\[warn\]|ERROR:|Diff in) (.+?)"
    r"(?: Imports are incorrectly .*|(?::| at line )\d+:)?$"
)
IGNORED_FILE = "File ignored "  # ESLint warns of each file that it was told to pass by


def read_text(text: str, files: ProjectFiles) -> list[Finding]:
    return list(_findings(_COLOUR.sub("", text).splitlines(), files))


def _findings(lines: list[str], files: ProjectFiles) -> Iterator[Finding]:
    heading = None
    for previous, line in zip(["", *lines], lines, strict=False):
        if (match := _ARROW.match(line) or _FRAME.match(line)) and (path := files.find(match[1])):
            yield Finding(path, int(match[2]), previous)
        elif (match := _BIOME.match(line)) and (path := files.find(match[1])):
            yield Finding(path, int(match[2]) if match[2] else None, match[3])
        elif (match := _INDENTED.match(line)) and heading:
            if IGNORED_FILE not in line:
                yield Finding(heading, int(match[1]), match[2])
        elif (match := _PYRIGHT.match(line) or _MAVEN.match(line)) and (
            path := files.find(match[1])
        ):
            yield Finding(path, int(match[2]), match[3])
        elif (match := _ONE_LINE.match(line)) and (path := files.find(match[1])):
            if not match[4].startswith("note:"):
                yield Finding(path, int(match[2] or match[3]), match[4])
        elif (match := _UNFORMATTED.match(line)) and (path := files.find(match[1])):
            yield Finding(path, None, "is not formatted")
        elif not line.startswith(" "):
            heading = files.find(line)
