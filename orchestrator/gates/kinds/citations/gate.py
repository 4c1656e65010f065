"""`citations`: every path, line and symbol that an answer cites exists."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from orchestrator.gates.abilities import ChecksStops
from orchestrator.gates.commands.process import Runner
from orchestrator.gates.kinds.citations.references import Reference, Sentence, sentences
from orchestrator.gates.kinds.citations.symbols import SourceFile, has_ctags, words
from orchestrator.gates.protocol import Context, Gate, Options, Result
from orchestrator.gates.wording import counted, few
from orchestrator.worktree.leftovers import is_source

_HOW = "Cite what you read as path:line, with symbols in backticks: `total` in src/cart.py:4."
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]")
_LARGEST_SEARCHED = 1 << 20


class CitationsGate(Gate[Options], ChecksStops):
    artifact = "answer"
    recheck = "never"
    needs_tree = False

    @classmethod
    def stop_advice(cls, result: Result) -> str | None:
        """An agent may stop with a message that cites nothing."""
        advice = "Correct or withdraw these citations, then finish your answer."
        return advice if result.facts.get("false") else None

    def check(self, context: Context) -> Result:
        answers = context.submissions.get("answer")
        if context.message is not None:
            text = context.message
        elif answers:
            text = answers[-1].artifact["text"]
        elif context.bare:
            return Result("passed", "no answer was submitted", facts={"false": 0})
        else:
            how = 'Call mode(operation="submit", name="answer", artifact={text}).'
            return Result("failed", "no answer has been submitted", [how], {"false": 0})

        project = _Project(context)
        parts = list(sentences(text, project.exists))
        cited = {(r.path, *r.lines) for part in parts for r in part.references}
        problems = list(dict.fromkeys(_problems(parts, project))) if cited else []
        facts = {"cited": len(cited), "false": len(problems)}
        if not cited:
            return Result("failed", "the answer cites no file", [_HOW], facts)
        if problems:
            summary = f"the answer has {counted(len(problems), 'false citation')}"
            return Result("failed", summary, [*few(problems), "Correct or remove each one."], facts)
        return Result("passed", f"{counted(len(cited), 'citation')} checked", facts=facts)


class _Project:
    """The files that an answer may cite. Nothing outside the root is ever opened."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._root = context.root.resolve()
        self.find = cache(self._find)
        self._source = cache(lambda file: SourceFile(file, self._ctags))

    def exists(self, path: str) -> bool:
        return bool(self.find(path))

    def sources(self, path: str) -> list[SourceFile]:
        return [self._source(file) for file in self.find(path) if file.is_file()]

    def unknown(self, names: set[str]) -> set[str]:
        """The names that appear in no source file and are not the name of a file."""
        for path in self._paths:
            if not names:
                break
            names = names - words(path)
            file = self._inside(path) if is_source(path) else None
            if file and file.is_file() and file.stat().st_size <= _LARGEST_SEARCHED:
                names -= words(file.read_text("utf-8", "replace"))
        return names

    def _find(self, path: str) -> list[Path]:
        """The file at this path, or else those whose paths end with it, as in `utils.py`."""
        if exact := self._inside(path):
            return [exact]
        alike = (p for p in self._by_name.get(os.path.basename(path), ()) if p.endswith(f"/{path}"))
        return [file for file in map(self._inside, alike) if file]

    def _inside(self, path: str) -> Path | None:
        if not path.isprintable():
            return None
        file = Path(os.path.realpath(self._root / path))
        return file if file.is_relative_to(self._root) and os.access(file, os.R_OK) else None

    @cached_property
    def _ctags(self) -> Runner | None:
        return self._context.runner if has_ctags(self._context.runner) else None

    @cached_property
    def _paths(self) -> list[str]:
        if self._context.tree:
            return list(self._context.worktree.entries(self._context.tree))
        return [
            os.path.relpath(os.path.join(folder, name), self._root)
            for folder, _, names in os.walk(self._root)
            for name in names
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._paths:
            paths[os.path.basename(path)].append(path)
        return paths


def _problems(parts: list[Sentence], project: _Project) -> Iterator[str]:
    references = [reference for part in parts for reference in part.references]
    read = {source for path in {r.path for r in references} for source in project.sources(path)}
    for reference in references:
        if project.exists(reference.path):
            yield from _misplaced(reference, project.sources(reference.path))
        # A data file that the cited code names, such as the one it writes, need not be there.
        elif (
            reference.lines
            or is_source(reference.path)
            or not any(reference.path in source.text for source in read)
        ):
            yield f"{reference.path}: no such file in this repository"
    yield from _untied(parts, project)


def _misplaced(reference: Reference, sources: list[SourceFile]) -> Iterator[str]:
    if not sources:
        if reference.lines:
            yield f"{reference.path}:{reference.lines[0]}: that is a folder, not a file"
        return
    length = max(source.length for source in sources)
    for line in reference.lines:
        if not 1 <= line <= length:
            yield f"{reference.path}:{line}: that file has {counted(length, 'line')}"
    for symbol in reference.symbols:
        causes = [source.lack(symbol.name, defined=symbol.defined) for source in sources]
        if all(causes):
            yield f"`{symbol.name}` {causes[0]} in {reference.path}"


def _untied(parts: list[Sentence], project: _Project) -> Iterator[str]:
    """Symbols that are not said to be in one file.

    A sentence that cites files must have one of its symbols in them. The others must be somewhere.
    """
    elsewhere: dict[str, set[str]] = {}
    for part in parts:
        paths = list(dict.fromkeys(reference.path for reference in part.references))
        sources = [source for path in paths for source in project.sources(path)]
        names = list(dict.fromkeys(symbol.name for symbol in part.symbols))
        missing = [name for name in names if all(source.lack(name) for source in sources)]
        if sources and names and missing == names and not any(r.symbols for r in part.references):
            name = missing.pop(0)
            yield f"`{name}` {sources[0].lack(name)} in {' or '.join(paths[:3])}"
        elsewhere.update((n, words(n)) for n in missing if paths or _LOOKS_LIKE_CODE.search(n))
    unknown = project.unknown(set().union(*elsewhere.values()))
    for name, needed in elsewhere.items():
        if needed & unknown:
            yield f"`{name}` does not appear in this repository's code"
