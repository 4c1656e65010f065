"""Runs a project's tests, and finds the results that a plan or a reproduction names."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from orchestrator.gates import registry
from orchestrator.gates.abilities import RunsTests
from orchestrator.gates.commands.installed import set_or_skip
from orchestrator.gates.identity import without_parameters
from orchestrator.gates.measuring import with_coverage
from orchestrator.gates.protocol import CannotCheck, Context, Peers
from orchestrator.gates.reports.case import Case, numbered
from orchestrator.gates.reports.produce import (
    Produced,
    ReportOptions,
    SuiteOptions,
    produce,
    seen_from,
)
from orchestrator.gates.reports.runners import read_cases
from orchestrator.gates.sources import ProjectFiles, text_of
from orchestrator.journal.masking import mask
from orchestrator.policy.patterns import matches

_NO_COMMAND = f"no test command is set; run `modegate init`, or {set_or_skip()}"
_KNOWN_RUNNER = re.compile(r"\b(pytest|jest|vitest|mocha|go test|node --test)\b")
_FUNCTION = re.compile(r"\b(?:def|func|void) +([Tt]est\w*) *\(|#\[[\w:]*test\][^{]*?\bfn +(\w+)")
_CALL = re.compile(r"""\b(?:test|it)(?:\.\w+)*\(\s*(["'`])((?:\\.|(?!\1).)+)\1""")


@dataclass(frozen=True)
class SuiteRun:
    cases: list[Case]
    produced: Produced


def nearest_suites(peers: Peers) -> list[SuiteOptions]:
    """The nearest gate that runs tests and has a command, or each entry of the list it is in."""
    gates = [g for g in peers.nearest_first() if registry.can(g, RunsTests)]
    gates = [gate for gate in gates if gate["options"].get("run")]
    listed = gates[0].get("entry_of") if gates else None
    chosen = [gate for gate in gates if gate.get("entry_of") == listed] if listed else gates[:1]
    by_name = {gate["name"]: gate for gate in reversed(chosen)}
    return [SuiteOptions(**by_name[name]["options"]) for name in sorted(by_name)]


def borrowed(
    options: ReportOptions, peers: Peers, kept: Iterable[str] = ("report", "timeout", "reuse")
) -> list[SuiteOptions]:
    """These options if they have a command. Else the nearest suites, with the `kept` options."""
    suites = [] if options.run else nearest_suites(peers)
    suites = [suite for suite in suites if suite.cwd == options.cwd != "."] or suites
    own = options.model_dump(include=options.model_fields_set & {*kept})
    lent = [suite.model_copy(update={**own, "env": suite.env | options.env}) for suite in suites]
    as_suite = options.model_dump(include=options.model_fields_set & {*SuiteOptions.model_fields})
    return lent or [SuiteOptions(**as_suite)]


def suite_obstacle(root: Path, options: SuiteOptions) -> str | None:
    if not options.run:
        return _NO_COMMAND
    reports = options.report or options.mentions("{report}") or re.search("junit|json", options.run)
    if not (reports or options.exit_code_only) and _KNOWN_RUNNER.search(options.run):
        return (
            "the test command writes no report; have it write JUnit XML to {report}, "
            "as in `pytest --junitxml={report}`"
        )
    return options.missing(root, options.run)


def run_fresh(context: Context, gate: str, options: ReportOptions, files: ProjectFiles) -> Produced:
    """Run a command that executes the project's code, as that code now stands."""
    _drop_bytecode(files)
    # Otherwise one file that cannot be imported keeps pytest from running any test.
    flags = options.env.get("PYTEST_ADDOPTS", context.runner.variables.get("PYTEST_ADDOPTS", ""))
    own = options.env | {"PYTEST_ADDOPTS": f"{flags} --continue-on-collection-errors"}
    env = {"PYTHONPYCACHEPREFIX": "", "CARGO_TERM_COLOR": "never"}
    if any(path.endswith("pnpm-workspace.yaml") for path in files.paths):
        # Otherwise one member's old failure keeps `pnpm -r` from testing the members after it.
        # In lower case, the pnpm that runs the script would empty it.
        env["NPM_CONFIG_BAIL"] = "false"
    return produce(context, gate, options.model_copy(update={"env": own}), env=env)


def execute(context: Context, gate: str, options: SuiteOptions, files: ProjectFiles) -> Produced:
    """The one execution of a suite on a tree, with its coverage if the run will ask for that."""
    if not options.run:
        raise CannotCheck(_NO_COMMAND)
    produced = run_fresh(context, gate, with_coverage(context, options), files)
    return run_fresh(context, gate, options, files) if lacks_pytest_cov(produced) else produced


def lacks_pytest_cov(produced: Produced) -> bool:
    return not produced.coverage and bool(
        re.search("unrecognized arguments: .*--cov", produced.output)
    )


def run_suite(context: Context, gate: str, options: SuiteOptions) -> SuiteRun:
    files = ProjectFiles.of(context, options.cwd)
    produced = execute(context, gate, options, files)
    if options.exit_code_only:
        return SuiteRun([], produced)
    reports = produced.read(
        lambda report: read_cases(report, seen_from(report, files)), "JUnit XML"
    )
    # The journal masks the titles that it keeps, so they are compared in that form.
    cases = [replace(c, titles=tuple(map(mask, c.titles))) for report in reports for c in report]
    return SuiteRun(numbered(cases), produced)


def described(case: Case) -> str:
    """Describe a failing test on one line: its name and the start of its message."""
    words = mask(case.message[:2000]).split()
    name = f"{case.origin}::{case.id}" if case.origin else case.id
    return f"{name} - {' '.join(words[:40])}"[:400] if words else name


def declared(source: str) -> list[str]:
    """The names of the tests that a file's text declares."""
    functions = [match[1] or match[2] for match in _FUNCTION.finditer(source)]
    return functions + [re.sub(r"\\(.)", r"\1", match[2]) for match in _CALL.finditer(source)]


class Naming:
    """Matches `path` and `path::name` with results, by the files of one tree."""

    def __init__(self, context: Context, tree: str) -> None:
        self.paths = frozenset(context.worktree.entries(tree))
        self._titles = cache(lambda path: title_pattern(declared(text_of(context, tree, path))))

    def files(self, name: str) -> list[str]:
        pattern = os.path.normpath(name.partition("::")[0])
        if pattern in self.paths:
            return [pattern]
        return sorted(path for path in self.paths if matches(pattern, path))

    def select(self, name: str, cases: Iterable[Case]) -> list[Case]:
        wanted, paths = mask(name.partition("::")[2]), set(self.files(name))
        if not paths:  # a name as the report gives it, or a title alone
            return [case for case in cases if case.id == name or _titled(case, name)]
        held = (case for case in cases if self.holder(case, paths))
        return [case for case in held if not wanted or not case.titles or _titled(case, wanted)]

    def holder(self, case: Case, paths: set[str]) -> str | None:
        """Which of `paths` holds a test. Some reports give only the test's title."""
        if (known := case.origin or case.group) in self.paths:
            return known if known in paths else None
        for path in sorted(paths):
            folder = path.rpartition("/")[0].rpartition("/")[2]
            if path.endswith(".go") and not case.group.endswith(folder):
                continue
            if self.declares(path, case.titles):
                return path
        return None

    def declares(self, path: str, titles: Iterable[str]) -> bool:
        return any(map(self._titles(path).fullmatch, titles))


def _titled(case: Case, wanted: str) -> bool:
    """Whether `wanted` is the test, or a class or group around it, in any runner's spelling."""
    if not case.titles:
        return False
    *groups, own = case.titles
    method = re.sub(r"(?<=\w)\(.*\)$", "", without_parameters(own))  # as JUnit 5 and xUnit add
    spellings = {(*groups, name) for name in (own, without_parameters(own), method)}
    return any(
        wanted == separator.join(titles[start:end])
        for titles in spellings
        for separator in ("::", " > ", " ", "/", ".")
        for end in range(1, len(titles) + 1)
        for start in range(end)
    )


def title_pattern(titles: list[str]) -> re.Pattern[str]:
    """A title written as a template stands for any text in its gaps."""
    gaps = (".*".join(map(re.escape, re.split(r"\$\{.*?\}", title))) for title in titles)
    alternatives = "|".join(gap for gap in gaps if gap != ".*") or "(?!)"
    return re.compile(f"(?:{alternatives})(?: - should panic)?")


def _drop_bytecode(files: ProjectFiles) -> None:
    """Python trusts a .pyc whose source has the same size and the same second of change."""
    folders = {path.rpartition("/")[0] for path in files.paths if path.endswith(".py")}
    for folder in folders:
        for cached in (files.root / folder / "__pycache__").glob("*.pyc"):
            if cached.relative_to(files.root).as_posix() not in files.paths:
                cached.unlink(missing_ok=True)
