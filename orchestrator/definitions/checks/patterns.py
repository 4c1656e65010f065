"""Patterns that do not match the files that their author had in mind."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path

from orchestrator.definitions.compile.patterns import WrittenPattern
from orchestrator.definitions.fields import reads_as_false
from orchestrator.definitions.problems import Problem
from orchestrator.policy.path_list import PathList
from orchestrator.policy.patterns import has_wildcard, names_in

_NOT_ENTERED = {".git", "node_modules", "__pycache__"}
_MOST_PATHS = 200_000


def lint(patterns: Iterable[WrittenPattern], root: Path) -> Iterator[Problem]:
    project = _Project(root)
    # Thousands of steps may have the same pattern in their conditions.
    known: dict[tuple[object, ...], tuple[str, str] | None] = {}
    for pattern in (pattern for pattern in patterns if not pattern.location.source.built_in):
        key = (pattern.text, pattern.use, pattern.folded, pattern.location.source)
        if key not in known:
            lint_of = _from_outside if pattern.text.startswith(("~", "../", "/")) else _from_inside
            known[key] = None if pattern.problems(root) else lint_of(pattern, project)
        if found := known[key]:
            yield pattern.location.problem(*found)


class _Project:
    """The files and folders on disk. Ignored ones count, as most secrets are ignored."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._skipped: list[str] = []

    def first(self, pattern: str) -> str | None:
        """A path that the pattern covers."""
        if found := next(self._paths.covered_by(pattern), None):
            return found
        start = _literal_start(pattern)
        unlisted = len(self._paths.paths) == _MOST_PATHS or any(
            f"{start}/".startswith(f"{folder}/") for folder in self._skipped
        )
        return start if start and unlisted and os.path.lexists(self.root / start) else None

    def in_another_case(self, pattern: str) -> str | None:
        """A path that the pattern misses only because of upper and lower case."""
        exact = set(self._paths.covered_by(pattern))
        loose = self._lowered.covered_by(pattern.lower())
        return next((p for low in loose for p in self._spellings[low] if p not in exact), None)

    def deeper(self, pattern: str) -> str | None:
        """A path that the pattern would cover if it applied in every folder."""
        return self.first("*/**/" + "/".join(names_in(pattern)))

    @cached_property
    def _paths(self) -> PathList:
        return PathList(islice(self._walk(), _MOST_PATHS))

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for path in self._paths.paths:
            spellings.setdefault(path.lower(), []).append(path)
        return spellings

    @cached_property
    def _lowered(self) -> PathList:
        return PathList(self._spellings)

    def _walk(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self.root):
            here = Path(folder).relative_to(self.root).as_posix()
            yield from (f"{here}/{name}".removeprefix("./") for name in (*folders, *files))
            if here != "." and (os.path.basename(here) in _NOT_ENTERED or "pyvenv.cfg" in files):
                self._skipped.append(here)
                folders.clear()


def _literal_start(pattern: str) -> str:
    return "/".join(takewhile(lambda name: not has_wildcard(name), names_in(pattern)))


def _from_inside(pattern: WrittenPattern, project: _Project) -> tuple[str, str] | None:
    text = pattern.text
    everywhere = pattern.use in ("protect", "secrets") and "/" not in text
    applied = f"**/{text}" if everywhere else text
    found, other_case = project.first(applied), project.in_another_case(applied)
    if other_case:
        message = f"'{text}' does not match '{other_case}', which is in another case"
        return ("idle-pattern", message) if found else ("wrong-case", f"{message}; spell it so")
    by_type = text.startswith("*.") and "/" not in text and pattern.use != "grant"
    if not everywhere and (by_type or not found) and (deeper := project.deeper(text)):
        anywhere = "**/" + text.removeprefix("./").lstrip("/")
        message = f"'{text}' starts at the project's root, so it misses '{deeper}'"
        message += f"; write '{anywhere}' for every folder"
        if found:
            return "unmatched-pattern", f"{message}, or './{text}' for the top one alone"
        return ("idle-pattern" if pattern.use == "grant" else "unmatched-pattern"), message
    return None if found else _unmatched(pattern, "in this project")


def _from_outside(pattern: WrittenPattern, project: _Project) -> tuple[str, str] | None:
    text = pattern.text
    if pattern.use in ("exclude", "files", "condition"):
        return _from_inside(pattern, project)
    place = os.path.normpath(project.root / os.path.expanduser(text))
    exists = os.path.lexists("/" + _literal_start(place))
    if text.startswith("/"):
        on_this_machine = os.path.lexists("/" + _literal_start(text).partition("/")[0])
        if pattern.use in ("protect", "secrets"):
            # These two read it both ways: as an absolute path, and from the project's root.
            if not exists and (not on_this_machine or project.in_another_case(text)):
                return _from_inside(pattern, project)
            exists = exists or bool(project.first(text))
        elif not on_this_machine or (not exists and project.first(text)):
            message = f"in a scope, '{text}' is an absolute path; write '{text.lstrip('/')}'"
            return "unmatched-pattern", f"{message} for the project's own"
    return None if exists else _unmatched(pattern, "on this machine")


def _unmatched(pattern: WrittenPattern, where: str) -> tuple[str, str]:
    text = pattern.text
    message = f"'{text}' matches nothing {where}"
    if reads_as_false(text):
        return "unmatched-pattern", f"{message}; it is read as a name, so write [] to list none"
    if " " in text:
        return "unmatched-pattern", f"{message}; if it is several patterns, list each by itself"
    # A secret is often local, a grant or a condition is often about new files, and a shared mode
    # fits many projects.
    shared = not pattern.location.source.label.startswith((".modegate/", ".amplifier/"))
    if pattern.use in ("secrets", "grant", "condition") or shared or where == "on this machine":
        return "idle-pattern", f"{message} yet; it will apply once something does"
    return "unmatched-pattern", f"{message}; correct it, unless the file is yet to be made"
