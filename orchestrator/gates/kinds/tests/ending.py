"""How a test command ended: what its exit code means, and the coverage that it demands itself."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.gates.kinds.tests.memory import Doubt
from orchestrator.gates.reports.produce import ReportOptions
from orchestrator.gates.suite import SuiteRun

Baseline = Mapping[str, Any] | None

_PYTEST_CODES = {
    2: "was interrupted",
    3: "had an internal error",
    4: "was called wrongly",
    5: "found no tests",
}
_STOPPED_EARLY = re.compile(r"stopping after \d+ failures")
_PNPM_STOPPED = re.compile(r"ERR_PNPM_RECURSIVE_\w+_FIRST_FAIL")
_BAIL = re.compile(r"--bail(?![= ]0)\b")
_INTERRUPTED = re.compile(r"^(!{3,} .+ !{3,}$|INTERNALERROR>)", re.M)  # pytest, behind a script
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FLOORS = [
    re.compile(pattern)
    for pattern in (
        # pytest-cov, which prints this whether or not the minimum is met
        r"Required test (?P<of>coverage) of (?P<min>[\d.]+)% (?:not )?reached\. "
        r"Total coverage: (?P<got>[\d.]+)%",
        # Vitest, nyc and Jest
        r"(?P<of>Coverage for \w+) \((?P<got>[\d.]+)%\) does not meet \"?global\"? "
        r"threshold \((?P<min>[\d.]+)%\)",
        r"\"global\" (?P<of>coverage threshold for \w+) \((?P<min>[\d.]+)%\) "
        r"not met: (?P<got>[\d.]+)%",
    )
]
_SHORTFALL = "{} is {:g}%, under the minimum of {:g}%"


def floors(run: SuiteRun) -> dict[str, list[float]]:
    """Each measure that the command holds to a minimum -> its percentage, and that minimum."""
    output = _COLOUR.sub("", run.produced.output)
    found = (match for pattern in _FLOORS for match in pattern.finditer(output))
    return {m["of"].lower(): [float(m["got"]), float(m["min"])] for m in found}


def notes(run: SuiteRun, options: ReportOptions) -> list[str]:
    """What is wrong with the way that the baseline's run ended."""
    lines = [
        f"Before any edit, the test command's {line}. That blocks the run only if it falls further."
        for _, line in _under(run)
    ]
    cause = unexplained(run, options, {"exit_code": run.produced.exit_code})
    if cause and run.cases:
        lines.append(f"Before any edit, the test command {cause}. The gate cannot pass like that.")
    return lines


def shortfalls(run: SuiteRun, baseline: Baseline) -> tuple[list[str], list[str]]:
    """The missed minimums that are no worse than before the run, and the others."""
    baseline, old, new = baseline or {}, [], []
    for measure, line in _under(run):
        got, (before, minimum) = floors(run)[measure][0], _floor(baseline, measure)
        if line in baseline.get("ids", ()) or (before <= got and before < minimum):
            old.append(line)
        else:
            new.append(f"{line}; it was {before:g}% before the run" if minimum else line)
    return old, new


def lowered_floors(run: SuiteRun, baseline: Baseline) -> Iterator[Doubt]:
    """Only pytest-cov says what its minimum is when that is met."""
    _, before = _floor(baseline or {}, "coverage")
    _, now = floors(run).get("coverage", (0, 0))
    if now < before:
        yield Doubt(f"the test command's minimum coverage went from {before:g}% to {now:g}%")


def unexplained(run: SuiteRun, options: ReportOptions, baseline: Baseline) -> str | None:
    """Why the report may not be the whole story. Old failures must not hide a run cut short."""
    code, output, command = run.produced.exit_code, run.produced.output, options.run or ""
    failures = sum(case.failing for case in run.cases)
    if failures and _PNPM_STOPPED.search(output):
        return "stopped at a member that already failed; give `pnpm -r` the flag --no-bail"
    if _STOPPED_EARLY.search(output) or (failures and _BAIL.search(command)):
        return "stopped at a test that already failed; drop -x, --maxfail or --bail"
    if not code:
        return None
    pytest = _written_by(run, b'name="pytest"')
    if pytest and code in _PYTEST_CODES and ("pytest" in command or _INTERRUPTED.search(output)):
        return f"exited with {code}, which means that pytest {_PYTEST_CODES[code]}"
    meant = {1} if failures or any(_under(run)) else set()
    if failures and not pytest:
        meant.add(min(failures, 255))  # Mocha counts them
    if meant and baseline and not _written_by(run, b'name="Mocha Tests"'):
        meant.add(baseline["exit_code"])  # such as Cargo's 101, or make's 2
    return None if code in meant else f"exited with {code}, which no failure in its report explains"


def _written_by(run: SuiteRun, sign: bytes) -> bool:
    return any(sign in report[:300] for report in run.produced.reports)


def _floor(baseline: Mapping[str, Any], measure: str) -> tuple[float, float]:
    got, minimum = baseline.get("floors", {}).get(measure, (0, 0))
    return got, minimum


def _under(run: SuiteRun) -> Iterator[tuple[str, str]]:
    for measure, (got, minimum) in floors(run).items() if run.produced.exit_code else ():
        if got < minimum:
            yield measure, _SHORTFALL.format(measure, got, minimum)
