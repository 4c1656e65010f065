"""Has the execution of a suite report its coverage too, so that the `coverage` gate needs none."""

import posixpath
import re
from collections.abc import Iterator

from orchestrator.gates import registry
from orchestrator.gates.abilities import ReadsCoverage
from orchestrator.gates.protocol import Context
from orchestrator.gates.reports.produce import SuiteOptions
from orchestrator.gates.sources import text_of

PYTEST_COVERAGE = "--cov=. --cov-branch"
# pytest as the program of a command, up to the end of its arguments.
_PYTEST = re.compile(
    r"(?:(?:^|[;&|(\n]) *(?:\w+=\S* +)*(?:(?:uv|poetry|pdm|pipenv|hatch) run (?:[^;&|\n]*? )?)?"
    r"(?:[^\s;&|]*/)?| -m )pytest(?= |$)"
    r"""(?:(?! -- )[^;&|<>#\n()'"`\\]|'[^']*'|"[^"]*"|`[^`]*`|\([^()]*\)|\\[\s\S])*?"""
    r"(?= *(?: \d>|[;&|<>#\n)]|$))"
)
_SETTINGS = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini|\.coveragerc)$"
)
_OTHER_SETTINGS = re.compile(r"\s(-c|--config-file|--cov-config)\b")


def with_coverage(context: Context, suite: SuiteOptions) -> SuiteOptions:
    """The suite as it is run. It is the same for each gate that runs it, and for its baseline."""
    if suite.reports_coverage:
        return suite
    for gate in context.peers.nearest_first():
        own = gate["options"]
        if not registry.can(gate, ReadsCoverage) or own.get("run") not in (None, suite.run):
            continue
        if report := own.get("report"):
            cwd = own.get("cwd", suite.cwd)
            if posixpath.normpath(cwd) == suite.cwd:
                return suite.model_copy(update={"coverage": report})
        elif not own.get("run") and "coverage run" not in (command := suite.run or ""):
            flags = f"{_flags(context, suite)}--cov-report=xml:{{coverage}}"
            measuring = with_pytest_flags(command, flags)
            if measuring and not suite.missing(context.root, measuring):
                return suite.model_copy(update={"run": measuring})
    return suite


def with_pytest_flags(command: str, flags: str) -> str | None:
    """None, unless the command plainly calls pytest, and only once."""
    measuring, calls = _PYTEST.subn(lambda call: f"{call[0]} {flags}", command.strip())
    return measuring if calls == 1 else None


def _flags(context: Context, suite: SuiteOptions) -> str:
    """They must neither turn on a minimum that the command lacks, nor alter one that it has."""
    settings = " ".join(_settings(context, suite))
    hidden = _OTHER_SETTINGS.search(suite.run or "")
    if hidden or re.search(r"--cov\b", settings):
        return "" if hidden or re.search("fail.under", settings) else f"{PYTEST_COVERAGE} "
    return f"{PYTEST_COVERAGE} --cov-fail-under=0 "


def _settings(context: Context, suite: SuiteOptions) -> Iterator[str]:
    yield from (suite.run or "", *suite.env.values())
    yield context.runner.variables.get("PYTEST_ADDOPTS", "")
    for path in filter(_SETTINGS.search, context.worktree.entries(context.tree)):
        above = f"{suite.cwd}/".startswith(path[: path.rfind("/") + 1])
        if above or suite.cwd == "." or path.startswith(f"{suite.cwd}/"):
            yield text_of(context, context.tree, path)
