"""Reads Cobertura and JaCoCo XML, LCOV and Go's cover profile into one shape."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from orchestrator.gates.reports.produce import Unreadable
from orchestrator.gates.sources import ProjectFiles

_CONDITIONS = re.compile(r"\((\d+)/(\d+)\)")
_GO_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ (\d+) (\d+)$", re.M)


class Record(NamedTuple):
    """What one report says of one line. `path` is None for a file outside the project."""

    path: str | None
    number: int
    ran: bool
    taken: int = 0
    branches: int = 0


@dataclass
class Line:
    ran: bool = False
    taken: int = 0
    branches: int = 0


def read_coverage(report: bytes, files: ProjectFiles) -> list[Record]:
    text = report.decode("utf-8-sig", "replace").replace("\r\n", "\n").lstrip()
    if text.startswith("<"):
        root = fromstring(report.lstrip())
        return list((_jacoco if root.tag == "report" else _cobertura)(root, files))
    if text.startswith("mode: "):
        return list(_go_profile(text, files))
    if re.search(r"^(SF|TN):", text, re.M):
        return list(_lcov(text, files))
    raise Unreadable("it is not a coverage report")


def merged(records: Iterable[Record]) -> dict[str, dict[int, Line]]:
    """Each project file's lines, with the best that any record says of them."""
    lines: dict[str, dict[int, Line]] = {}
    for path, number, ran, taken, branches in records:
        if path:
            line = lines.setdefault(path, {}).setdefault(number, Line())
            line.ran |= ran
            line.taken, line.branches = max(line.taken, taken), max(line.branches, branches)
    return lines


def _jacoco(root: Element, files: ProjectFiles) -> Iterator[Record]:
    for package in root.iter("package"):
        for source in package.findall("sourcefile"):
            name = source.attrib["name"]
            # A Kotlin file need not lie in its package's folder.
            path = files.find(os.path.join(package.attrib["name"], name))
            path = path or (files.find(name) if name.endswith(".kt") else None)
            for line in source.findall("line"):
                ran, taken, missed = (int(line.get(key, 0)) for key in ("ci", "cb", "mb"))
                yield Record(path, int(line.attrib["nr"]), ran > 0, taken, taken + missed)


def _cobertura(root: Element, files: ProjectFiles) -> Iterator[Record]:
    if root.tag != "coverage" or root.find("project") is not None:
        raise Unreadable("it is XML, but not Cobertura or JaCoCo")
    folders = [(source.text or "").strip() for source in root.iter("source")]
    for element in root.iter("class"):
        name = element.attrib["filename"]
        names = [*(os.path.join(folder, name) for folder in folders), name]
        path = next(filter(None, map(files.find, names)), None)
        for line in element.findall("lines/line"):
            conditions = _CONDITIONS.search(line.get("condition-coverage", ""))
            counts = map(int, conditions.groups() if conditions else ())
            yield Record(path, int(line.attrib["number"]), float(line.attrib["hits"]) > 0, *counts)


def _lcov(text: str, files: ProjectFiles) -> Iterator[Record]:
    for section in re.split(r"^SF:", text, flags=re.M)[1:]:
        path = files.find(section.partition("\n")[0])
        branches: dict[str, list[bool]] = defaultdict(list)
        for number, count in re.findall(r"^BRDA:(\d+),.*,([^,\n]+)$", section, re.M):
            branches[number].append(count not in ("-", "0"))
        hits = dict(re.findall(r"^DA:(\d+),([^,\n]+)", section, re.M))
        for number in hits.keys() | branches.keys():
            taken = branches[number]
            ran = float(hits[number]) > 0 if number in hits else any(taken)
            yield Record(path, int(number), ran, sum(taken), len(taken))


def _go_profile(text: str, files: ProjectFiles) -> Iterator[Record]:
    blocks = _GO_BLOCK.findall(text)
    paths = {name: _go_file(name, files) for name in {block[0] for block in blocks}}
    for name, first, last, statements, count in blocks:
        if int(statements):
            for number in range(int(first), int(last) + 1):
                yield Record(paths[name], number, int(count) > 0)


def _go_file(name: str, files: ProjectFiles) -> str | None:
    """A profile names a file by its import path, which starts with the module's name."""
    parts = name.split("/")
    return next(filter(None, (files.find("/".join(parts[n:])) for n in range(len(parts)))), None)
