"""The part of a test command that a failure keeps from running. An old one would hide it (G10)."""

import re

from orchestrator.gates.detect.chain import chain
from orchestrator.gates.detect.layout import Layout, joined
from orchestrator.gates.detect.scripts import calls
from orchestrator.gates.protocol import Context
from orchestrator.gates.reports.produce import ReportOptions
from orchestrator.gates.suite import SuiteRun
from orchestrator.journal.masking import mask

_OF_TESTS = r"(?: [^\s&]+)* (?:--targets?=)?test\S*"
_RUNNERS = (
    r"pytest|jest|vitest|_?mocha|--test|(?:react-scripts|go|cargo|dotnet|bun) test|mvnw?|gradlew?"
    rf"|(?:turbo|nx|lerna){_OF_TESTS}"
)
# As Nx, Lerna and Maven say it.
_SUITES_LEFT_OUT = re.compile(r"Tasks not run because|^\[INFO\] .* SKIPPED$", re.MULTILINE)
# These say nothing when they stop, and go on only with a flag.
_GOES_ON_WITH = {f"turbo{_OF_TESTS}": "--continue(=always)?(?!=)", "cargo test": "--no-fail-fast"}
_SETS_UP = "install|add|sync"
# These check nothing, so it does not matter that they did not run.
_NO_CHECK = re.compile(
    r"[(-]?(echo|cd|cp|mv|rm|mkdir|touch|sed|true)\b|make$"
    r"|.*\bcoverage (combine|xml|html|json|lcov)\b"
)


def unreached(context: Context, run: SuiteRun, options: ReportOptions) -> str | None:
    """What did not run, in a few words. None if the command is not known to have stopped."""
    if not (run.produced.exit_code and any(case.failing for case in run.cases)):
        return None
    command = options.run or ""
    parts = chain(Layout(context.root), joined(options.cwd, ""), command)
    whole = "\n".join([command, *parts])
    stops = any(calls(whole, r) and not calls(whole, flag) for r, flag in _GOES_ON_WITH.items())
    left = ["the later suites"] if stops or _SUITES_LEFT_OUT.search(run.produced.output) else []
    left += (f"`{part}`" for part in _after_the_failure(parts, len(run.produced.reports)))
    return mask(" and ".join(left)) or None


def _after_the_failure(parts: list[str], reports: int) -> list[str]:
    """Each runner that starts writes a report, so their number says how far the chain got."""
    runners = [
        at for at, part in enumerate(parts) if calls(part, _RUNNERS) and not calls(part, _SETS_UP)
    ]
    later = parts[runners[:reports][-1] + 1 :] if runners else []
    return [part for part in later if not _NO_CHECK.match(part)]
