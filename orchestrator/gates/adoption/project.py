"""Works out a project's gates: guesses at each check, and keeps the first way that works."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from orchestrator.gates.adoption.trial import Outcome, at_a_glance
from orchestrator.gates.detect.found import Entry, Member, has_coverage
from orchestrator.gates.detect.layout import Layout, joined
from orchestrator.gates.detect.members import Check, checks_of, find_members
from orchestrator.gates.sources import PYTHON
from orchestrator.gates.wording import counted, few
from orchestrator.journal.snapshot import GateSpec

Try = Callable[[GateSpec], Outcome]

_NO_PROJECT = (
    "found no project in Python, Node, Go, Rust, Java or .NET; set `tests: {run: ...}` under "
    "`gates:` to a command that writes JUnit XML to {report}, or add `exit_code_only: true`"
)
_NO_SCANNER = "the project has no security scanner such as Semgrep"
_FAILED_AT_SET_UP = "it failed or could not run when Modegate was set up"
_MISSING = re.compile(r"(?i)not installed|not found|No module named|Cannot find|node_modules")
_SEMGREP = "semgrep scan --config RULES --sarif --output {report} {changed}"
_EXIT_CODE_ONLY = (
    "gives no report that Modegate reads, so only its exit code counts: a deleted or skipped test "
    "goes unseen, and an old failure blocks"
)


@dataclass
class Detected:
    """`gates` are the config's, by names such as `tests` and `lint.ruff`."""

    gates: dict[str, Entry] = field(default_factory=dict)
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # also of checks that are left out
    notes: list[str] = field(default_factory=list)


def detect(
    root: Path,
    attempt: Try | None = None,
    here: str = "",
    is_wanted: Callable[[str], bool] = lambda name: True,
) -> Detected:
    """`here` is the folder that the person is in. A gate that is not wanted is not tried."""
    layout = Layout(root, here)
    members = find_members(layout)
    checks = checks_of(layout, members)
    found = Detected(notes=list(layout.notes))
    for check in checks:
        if is_wanted(check.name):
            _choose(check, attempt or partial(at_a_glance, root), found)
    suites = [check for check in checks if check.guess.kind == "tests"]
    if not suites:
        found.notes.append(_NO_PROJECT)
        return found
    if not any(check.guess.kind == "lint" for check in checks):
        found.notes.append("lint checks syntax only: found no linter that the project uses")
    if suites := [check for check in suites if check.name in found.gates]:
        _coverage(layout, members, suites, found)
    if not any(path.endswith(PYTHON) for path in layout.paths) and is_wanted("sast"):
        found.gates["sast"] = {"skip": _NO_SCANNER}
        found.notes.append(f"to turn sast on, replace its `skip` with `run: {_SEMGREP}`")
    return found


def _choose(check: Check, attempt: Try, found: Detected) -> None:
    name, kind, adopt = check.name, check.guess.kind, check.guess.adopt
    tried: list[Outcome] = []
    for way in check.ways:
        tried.append(attempt(check.spec(way)))
        if tried[-1].state != "cannot run" or tried[-1].timed_out:
            break
    else:
        way = check.ways[0]  # nothing works yet, so nothing is given up
    outcome = found.outcomes[name] = tried[-1]
    stuck = outcome.state == "cannot run" or (outcome.state == "runs" and bool(outcome.lines))
    if kind == "lint" and outcome.edited:
        found.notes.append(f"{name} is left out: it rewrote {', '.join(few(outcome.edited, 3))}")
    elif (adopt == "if it runs" and stuck) or (
        adopt == "if it passes" and outcome.state != "works"
    ):
        needs = "passes" if adopt == "if it passes" else "runs"
        found.notes.append(f"{name} is left out; a later init adds it if it {needs} then")
    elif kind == "lint" and stuck and not outcome.timed_out and _is_set_up(found):
        # No change could pass it. The skip shows on every seal.
        found.gates[name] = {**way, "skip": _FAILED_AT_SET_UP}
        found.notes.append(f"no change could pass {name}: mend or install it, and run init again")
    else:
        found.gates[name] = way
        found.notes += _advice(check, way, tried)
    if outcome.failures and has_coverage(way):
        plain = attempt(check.spec(check.ways[1]))
        if plain.state != "cannot run" and (more := outcome.failures - plain.failures) > 0:
            found.notes.append(
                f"{name} has {counted(more, 'more failure')} with coverage than without. To have "
                "those tests count, take its coverage flags out and give `coverage` its own `run`"
            )


def _is_set_up(found: Detected) -> bool:
    """Whether every suite ran. If not, a check may fail only for want of its packages."""
    suites = (found.outcomes[name] for name in found.outcomes if name.startswith("tests"))
    return all(outcome.state != "cannot run" for outcome in suites)


def _advice(check: Check, way: Entry, tried: list[Outcome]) -> Iterator[str]:
    name, outcome = check.name, tried[-1]
    if outcome.edited:
        yield f"{name} changed {', '.join(few(outcome.edited, 3))}; a run's gates must not do that"
    if outcome.timed_out:
        yield f"{name} needs more time: give it a `timeout`, such as `timeout: 30m`"
    elif outcome.state == "cannot run":
        where = f" in {check.member.folder}" if check.member.folder else ""
        is_missing = _MISSING.search(" ".join([outcome.detail, *outcome.lines]))
        remedy = f"{check.member.set_up}{where}" if is_missing else "fix what it says above"
        yield f"{name} cannot run yet: {remedy}; then run init again"
    elif way.get("exit_code_only"):
        yield f"{name} {_EXIT_CODE_ONLY}"
    elif tried[1:] and has_coverage(check.ways[0]) and not has_coverage(way):
        check.member.no_coverage = check.member.no_coverage or f"with it, {name}: {tried[0].detail}"


def _coverage(layout: Layout, members: list[Member], suites: list[Check], found: Detected) -> None:
    """The suites' own executions give the reports, so the gate needs no command."""
    lacking = {
        check.name: check.member.no_coverage or "the tests give no coverage report"
        for check in suites
        if not has_coverage(found.gates[check.name])
    }
    if len(lacking) == len(suites):
        found.gates["coverage"] = {"skip": "; ".join(dict.fromkeys(lacking.values()))}
        found.notes.append("to turn coverage on, install what it lacks and run init again")
        return
    found.notes += [f"{name} measures no coverage: {why}" for name, why in lacking.items()]
    # The gate takes pytest without pytest-cov for an error, as an edit may have turned that off.
    excluded = []
    for member in (c.member for c in suites if c.name in lacking and c.member.sources == PYTHON):
        own = layout.files(member.folder, [m.folder for m in members if m.sources == PYTHON])
        parts = (path.partition("/") for path in own if path.endswith(PYTHON))
        patterns = {f"{top}/**/*.py" if slash else "*.py" for top, slash, _ in parts}
        excluded += [joined(member.folder, pattern) for pattern in sorted(patterns)]
    if excluded:
        found.gates["coverage"] = {"exclude": excluded}
