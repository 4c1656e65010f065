"""Where the coverage comes from: the suites' own execution if that can tell, or else another."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.gates.commands.installed import set_or_skip
from orchestrator.gates.measuring import PYTEST_COVERAGE, with_coverage, with_pytest_flags
from orchestrator.gates.protocol import CannotCheck, Context, Peers
from orchestrator.gates.reports.coverage import Record, read_coverage
from orchestrator.gates.reports.produce import Produced, ReportOptions, SuiteOptions
from orchestrator.gates.sources import ProjectFiles
from orchestrator.gates.suite import borrowed, execute, lacks_pytest_cov, nearest_suites, run_fresh

NO_COMMAND = (
    "no coverage command is set; have the test command write Cobertura or LCOV to {coverage}, or "
    f"{set_or_skip()}"
)
# A project's own threshold must not stop a command at `&&`, before it has written the report.
_THRESHOLDS = {
    r"\bcoverage (report|xml|lcov|json|html)\b[^;&|]*?(?= *&&)": "--fail-under=0",
    r"\bpytest\b[^;&|]* --cov\b[^;&|]*?(?= *&&)": "--cov-fail-under=0",
}


class _NoPlugin(CannotCheck):
    pass


@dataclass(frozen=True)
class Source:
    """`suite` is asked first. `apart` is a command that is run for its coverage alone."""

    options: ReportOptions
    suite: SuiteOptions | None
    apart: ReportOptions | None

    @property
    def command(self) -> str:
        options = self.apart or self.options
        return " ".join([options.run or "", *options.env.values()])

    def obstacle(self, root: Path) -> str | None:
        return self.options.missing(root, (self.apart or self.options).run or "")

    def measure(self, context: Context, gate: str, needed: Collection[str]) -> list[Record]:
        files = ProjectFiles.of(context, self.options.cwd)
        if self.suite and (shared := with_coverage(context, self.suite)).reports_coverage:
            produced = execute(context, gate, self.suite, files)
            if produced.coverage or not self.apart:
                records = _read(replace(produced, reports=produced.coverage), files, "coverage")
                # The project's own flags, which its minimum rests on, may measure less.
                own_flags = shared.run != self.suite.run and PYTEST_COVERAGE not in str(shared.run)
                if not (own_flags and self.apart) or _tells_all(records, needed):
                    return records
        assert self.apart
        command = self.apart.run or ""
        for call, flag in _THRESHOLDS.items():
            command = re.sub(call, rf"\g<0> {flag}", command)
        produced = run_fresh(context, gate, self.apart.model_copy(update={"run": command}), files)
        if not produced.reports and lacks_pytest_cov(produced):
            raise _NoPlugin(
                "pytest-cov is not installed; install it, list these files under the gate's "
                f"`exclude`, or {set_or_skip()}"
            )
        return _read(produced, files, "report")


def sources(own: ReportOptions, peers: Peers) -> list[Source]:
    if own.run:
        same = (
            s for s in nearest_suites(peers) if (s.run, s.cwd, s.env) == (own.run, own.cwd, own.env)
        )
        return [Source(own, next(same, None) if own.report else None, own)]
    found = []
    for suite in borrowed(own, peers, ("timeout", "reuse")):
        run = (suite.run or "").replace("{report}", "/dev/null").strip()
        env = {name: value.replace("{report}", "/dev/null") for name, value in suite.env.items()}
        apart = suite.model_copy(update={"run": run, "env": env, "report": own.report})
        if suite.reports_coverage:
            found.append(Source(suite, suite, None))
        elif run and own.report:
            found.append(Source(suite, suite, apart))
        elif measuring := with_pytest_flags(run, f"{PYTEST_COVERAGE} --cov-report=xml:{{report}}"):
            found.append(Source(suite, suite, apart.model_copy(update={"run": measuring})))
    return found


def measured(
    context: Context, gate: str, due: Sequence[Source], added: Collection[str]
) -> list[tuple[Source, list[Record]]]:
    """A suite may lack pytest-cov only if none of the `added` files is its own."""
    found = []
    for source in due:
        own = [*filter(source.options.owns, added)]
        try:
            found.append((source, source.measure(context, gate, own)))
        except _NoPlugin:
            if own:
                raise
    return found


def _read(produced: Produced, files: ProjectFiles, where: str) -> list[Record]:
    reports = produced.read(lambda report: read_coverage(report, files), "Cobertura or LCOV", where)
    return [record for report in reports for record in report]


def _tells_all(records: list[Record], needed: Collection[str]) -> bool:
    has_branches = any(record.branches for record in records)
    return has_branches and {record.path for record in records}.issuperset(needed)
