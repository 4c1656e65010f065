"""What a run knows of one suite: its baseline, and what its results since then have shown."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.gates.identity import Test, steady
from orchestrator.gates.protocol import Context, Evidence, Submission
from orchestrator.gates.reports.case import Case, numbered
from orchestrator.gates.reports.produce import ReportOptions
from orchestrator.gates.suite import SuiteRun
from orchestrator.journal.chain import digest


@dataclass(frozen=True)
class Doubt:
    """Something that a person may approve. `about` is the same on each run; `line` may not be."""

    line: str
    about: object = None

    @property
    def key(self) -> str:
        return _short(self.about or self.line)


@dataclass(frozen=True)
class Failure:
    """A case that blocked the run on some tree, where its test had `count` cases."""

    case: Case
    tree: str
    test: Test
    count: int


def key(case: Case) -> str:
    """Stands for a case of the baseline in facts, where a name might be masked."""
    return _short([case.id, case.twin])


def symptom(case: Case) -> str:
    """A hash of how a test fails, which helps to tell it from another with its title."""
    return _short(steady(case.message.strip().partition("\n")[0]))


def stored(run: SuiteRun) -> dict[str, Any]:
    """A baseline. The cases keep the order of the report, which tells twins apart."""
    groups: dict[str, list[list[Any]]] = {}
    for case in run.cases:
        how = [symptom(case), case.origin] if case.failing else []
        groups.setdefault(case.group, []).append([[*case.titles], case.outcome, *how])
    return {"format": 2, "exit_code": run.produced.exit_code, "cases": groups}


def passes(cases: list[Case], suites: Sequence[ReportOptions]) -> dict[str, Any]:
    """Facts by which another gate that ran the suites tells `Memory` what it saw pass."""
    uses = Counter(case.id for case in cases)  # Twins can be told apart only beside a baseline.
    passed = [case for case in cases if case.outcome == "passed" and uses[case.id] == 1]
    return {"suite": " ".join(map(_suite, suites)), "recovered": [key(case) for case in passed]}


class Memory:
    def __init__(self, context: Context, options: ReportOptions) -> None:
        self._context = context
        self.suite = _suite(options)
        known: list[Evidence | Submission] = [*context.earlier]
        known += context.submissions.get("reproduction", ())
        # What passed beside a reproduction on an earlier base, upstream may have broken since.
        known = [each for each in known if not (each.rebased and "proof" in each.facts)]
        self._results = [each for each in known if self.suite in str(each.facts.get("suite"))]
        # The keys of old failures and skips that have passed since, and of approved doubts.
        self.recovered: set[str] = set(self._all("recovered"))
        self.approved: set[str] = set(self._all("approved"))
        self.failed = {
            case.id: Failure(case, result.tree, tuple(test), count)
            for result in self._results
            for group, titles, origin, test, count in result.facts.get("failing", ())
            for case in [Case(group, tuple(titles), "failed", origin=origin)]
        }

    def before(self) -> list[Case] | None:
        """The baseline's cases, with a `symptom` in place of each message."""
        baseline: Mapping[str, Any] = self._context.baseline or {}
        if "cases" in baseline:
            rows = ((group, row) for group, rows in baseline["cases"].items() for row in rows)
            return numbered(Case(group, tuple(row[0]), *row[1:]) for group, row in rows)
        if "tests" in baseline:  # format 1
            return numbered(
                Case(group, tuple(titles), outcome)
                for outcome, groups in baseline["tests"].items()
                for group, names in groups.items()
                for titles in names
            )
        return None

    def since_this_tree_passed(self) -> object:
        """What the run has learned that could overturn an earlier pass on the same files."""
        here = (result for result in self._results if result.tree == self._context.tree)
        relied_on = {name for result in here for name in result.facts.get("relied_on", ())}
        failed = sorted((name, failure.count) for name, failure in self.failed.items())
        return [sorted(relied_on & self.recovered), failed]

    def _all(self, fact: str) -> Iterator[Any]:
        return (item for result in self._results for item in result.facts.get(fact, ()))


def _suite(options: ReportOptions) -> str:
    where = [options.cwd, options.env] if options.cwd != "." or options.env else []
    return _short([options.run, options.report, *where])


def _short(value: object) -> str:
    return digest(value)[-16:]
