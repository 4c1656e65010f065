"""The tests run enough of the lines and branches that the run added."""

import ast
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path
from typing import TypeGuard

from pydantic import Field

from orchestrator.gates.abilities import ChecksEarly, ReadsCoverage
from orchestrator.gates.kinds.coverage.sources import NO_COMMAND, measured, sources
from orchestrator.gates.protocol import CannotCheck, Context, Peers, Result
from orchestrator.gates.reports.coverage import Line, merged
from orchestrator.gates.reports.produce import ReportOptions
from orchestrator.gates.settings.edits import SettingsEdits, once_approved
from orchestrator.gates.settings.reading import WHOLE_FILE
from orchestrator.gates.settings.tools import COVERAGE
from orchestrator.gates.sources import SOURCE, ProjectFiles, is_test, text_of
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.gates.wording import few
from orchestrator.policy.patterns import matches

# Source files that set up tools or declare types: no test runs them.
_NOT_RUN = re.compile(r"^(setup|noxfile|docs?/conf)\.py$|^build\.rs$|\.config\.\w+$|\.d\.[cm]?ts$")
_NOT_CODE = re.compile(r"\s*($|#|//|/\*|\*|[\[\](){};,\s]+$)")
_IGNORE = re.compile(r"(?i)pragma:? *no *(cover|branch)|(istanbul|[cv]8|node:coverage) +(ign|dis)")
# Edits to coverage.py's settings that can hide a line only by leaving it out of the report.
_ONLY_LEAVES_OUT = re.compile(
    r".*: [+-] (tool\.)?(coverage[.:])?(html\.\w+|(run|report)\.(exclude_lines|exclude_also|omit"
    r"|include|source\w*|show_missing|skip_covered|skip_empty|sort)) = .*"
    rf"|(.*/)?\.coveragerc: \+ {re.escape(WHOLE_FILE)}"
)
_OMIT = re.compile(r'(?:tool\.)?(?:coverage[.:])?(?:run|report)\.omit = "(.*)"')
_ADVICE = "Add tests that run this code. A line behind an added ignore comment counts as not run."


class CoverageOptions(ReportOptions):
    min: float = Field(80, ge=0, le=100, description="Percent of added lines, and of branches")
    exclude: list[str] = Field([], description="Patterns of files that need no tests")


class CoverageGate(ToolGate[CoverageOptions], ChecksEarly, ReadsCoverage):
    options_model = CoverageOptions
    runs_the_code = True
    depends_on = ("peers",)

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        found = [source.obstacle(root) for source in sources(self.options, peers)]
        return None if None in found else next(iter(found), NO_COMMAND)

    def examine(self, context: Context) -> Result:
        everything = context.worktree.added_lines(context.base_tree, context.tree)
        added = {path: lines for path, lines in everything.items() if self._needs_tests(path)}
        for link in [path for path in added if (context.root / path).is_symlink()]:
            # A link has no lines of its own. It is exempt only if its target is measured.
            target = ProjectFiles.of(context).find(str(context.root / link))
            if target and self._needs_tests(target):
                del added[link]
        changed = context.worktree.changes(context.base_tree, context.tree)
        for path in filter(self._needs_tests, changed.keys() - added.keys()):
            if "\0" in text_of(context, context.tree, path):
                raise CannotCheck(f"git cannot tell the lines of {path}; save it as UTF-8, no NULs")
        known = sources(self.options, context.peers)
        if added and not known:
            raise CannotCheck(NO_COMMAND)
        due = [source for source in known if source.options.applies(context)]
        edits = [SettingsEdits(context, s.command, COVERAGE, s.options.cwd) for s in due]
        found = measured(context, self.name, due, added) if added else []
        report = merged(record for _, records in found for record in records)
        unmeasured = {}
        for path in added.keys() - report.keys():
            if not any(source.options.owns(path) for source, _ in found):
                unmeasured[path] = "no suite that reports coverage has it in its `cwd` and `paths`"
            elif any(_omits(each.before.lines, path) for each in edits):
                unmeasured[path] = "the project's settings omit it"
        added = {path: lines for path, lines in added.items() if path not in unmeasured}
        notes = [f"{path} is not measured: {why}" for path, why in sorted(unmeasured.items())]
        result = self._scored(context, added, report, few(notes))
        settings = list(dict.fromkeys(line for each in edits for line in each.lines))
        comments = list(dict.fromkeys(line for each in edits for line in each.comments()))
        if result.status != "passed":
            return result
        hidden = [
            f"{path}: added line {_ranges(sorted(numbers))} is left out of the report"
            for path in (added if settings else ())
            if (numbers := _unreported(context, path, added[path], report.get(path, {})))
        ]
        hid_nothing = not hidden and all(map(_ONLY_LEAVES_OUT.fullmatch, settings))
        unproven = [] if hid_nothing else settings
        return once_approved(context, result, [*unproven, *comments], hidden)

    def _scored(
        self,
        context: Context,
        added: Mapping[str, Mapping[int, str]],
        report: Mapping[str, Mapping[int, Line]],
        notes: list[str],
    ) -> Result:
        if not added:
            summary = "no added line is measured" if notes else "the run added no source lines"
            return Result("passed", summary, notes)
        counted = {path: _counted(context, path, added[path], report.get(path)) for path in added}
        lines = [line for file in counted.values() for line in file.values()]
        scores = {
            "lines": (sum(line.ran for line in lines), len(lines)),
            "branches": (sum(line.taken for line in lines), sum(line.branches for line in lines)),
        }
        facts = {name: {"covered": part, "added": whole} for name, (part, whole) in scores.items()}
        shares = [
            f"{p} of {w} added {name} ({100 * p // w}%)" for name, (p, w) in scores.items() if w
        ]
        summary = f"tests cover {' and '.join(shares)}" if shares else "the run added no statements"
        if all(100 * part >= self.options.min * whole for part, whole in scores.values()):
            return Result("passed", summary, notes, facts)
        gaps = [gap for path in counted if (gap := _gaps(path, counted[path], path in report))]
        summary = f"{summary}; {self.options.min:g}% is needed"
        return Result("failed", summary, [*few(gaps), _ADVICE], facts)

    def _needs_tests(self, path: str) -> bool:
        exempt = _NOT_RUN.search(path) or any(matches(p, path) for p in self.options.exclude)
        return path.endswith(SOURCE) and self.options.owns(path) and not (is_test(path) or exempt)


def _counted(
    context: Context,
    path: str,
    added: Mapping[int, str],
    measured: Mapping[int, Line] | None,
) -> dict[int, Line]:
    """The added lines that count. One that the run kept out of the report counts as not run."""
    lines = {number: line for number, line in (measured or {}).items() if number in added}
    marks = [number for number, text in added.items() if _IGNORE.search(text)]
    if measured is not None and not marks:
        return lines
    hidden = _statements(path, text_of(context, context.tree, path)) & added.keys()
    if measured is None or path.endswith(".py"):
        return {**{number: Line() for number in hidden}, **lines}
    # JavaScript's tools report an ignored line as one that ran.
    return {**lines, **{number: Line() for number in hidden if marks and number > marks[0]}}


def _unreported(
    context: Context, path: str, added: Mapping[int, str], measured: Mapping[int, Line]
) -> set[int]:
    """The added Python statements that the report lacks. Other tools' reports vary too much."""
    source = text_of(context, context.tree, path) if path.endswith(".py") else ""
    return (_statements(path, source) & added.keys()) - measured.keys()


def _omits(settings: Mapping[str, list[str]], path: str) -> bool:
    """Whether these settings have coverage.py omit a file. No test could put it in the report."""
    for file, lines in settings.items():
        folder = file[: file.rfind("/") + 1]
        if path.endswith(".py") and path.startswith(folder):
            values = ",".join(match[1] for match in map(_OMIT.match, lines) if match).split(",")
            names = (path.removeprefix(folder), f"./{path}", path.rpartition("/")[2])
            if any(fnmatchcase(name, value.strip()) for value in values for name in names):
                return True
    return False


def _statements(path: str, source: str) -> set[int]:
    """The lines that a coverage tool would be expected to report."""
    if path.endswith(".py"):
        try:
            return {node.lineno for node in ast.walk(ast.parse(source)) if _executes(node)}
        except (SyntaxError, ValueError):
            pass  # newer syntax than this Python's: go by the look of each line
    if path.endswith((".go", ".rs")) and not re.search(r"\b(func|fn)\b", source):
        return set()
    return {n for n, text in enumerate(source.split("\n"), 1) if not _NOT_CODE.match(text)}


def _executes(node: ast.AST) -> TypeGuard[ast.stmt]:
    docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return isinstance(node, ast.stmt) and not docstring


def _gaps(path: str, lines: Mapping[int, Line], in_report: bool) -> str:
    missed = _ranges([number for number, line in lines.items() if not line.ran])
    partial = _ranges([n for n, line in lines.items() if line.ran and line.taken < line.branches])
    if missed and not in_report:
        return f"{path}: not in the coverage report; have a test run it, and the tool measure it"
    gaps = [missed and f"no test runs line {missed}", partial and f"untested branch at {partial}"]
    return f"{path}: {'; '.join(filter(None, gaps))}" if missed or partial else ""


def _ranges(numbers: list[int]) -> str:
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = [[number for _, number in run] for _, run in runs]
    return ", ".join(few([f"{s[0]}-{s[-1]}" if s[1:] else str(s[0]) for s in spans]))
