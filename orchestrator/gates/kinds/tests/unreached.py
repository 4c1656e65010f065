"""The part of a test command that a failure keeps from running. An old one would hide it (G10)."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.gates.chain import alone, can_be_split, chain, checks
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.detect.scripts import calls
from orchestrator.gates.kinds.tests.memory import Doubt, Memory
from orchestrator.gates.protocol import Context, Request, Result
from orchestrator.gates.reports.produce import ReportOptions, produce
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
PAST_AN_OLD_FAILURE = "Fix that failure, or ask the user to accept this with `modegate approve`."
_FAILS_ON_ITS_OWN = (
    "Fix what it says. If that is older than the run, ask the user to accept it with "
    "`modegate approve`."
)


class Part(NamedTuple):
    name: str
    said: Sequence[str] = ()  # when it ran on its own


def unreached(context: Context, gate: str, run: SuiteRun, options: ReportOptions) -> list[Part]:
    """The checks that the command did not reach, but for those that pass on their own."""
    if not (run.produced.exit_code and any(case.failing for case in run.cases)):
        return []
    parts = chain(context, options)
    whole = "\n".join([options.run or "", *parts])
    stops = any(calls(whole, r) and not calls(whole, flag) for r, flag in _GOES_ON_WITH.items())
    stops = stops or bool(_SUITES_LEFT_OUT.search(run.produced.output))
    left = [Part("the later suites")] if stops else []
    for part in checks(_after_the_failure(parts, len(run.produced.reports))):
        said = []
        if can_be_split(parts):
            produced = produce(context, gate, alone(options, part))
            if not produced.exit_code:
                continue
            said = [f"On its own, `{part}` exited with {produced.exit_code}:"]
            said += excerpt(produced.output, 8)
        left.append(Part(mask(f"`{part}`"), [*map(mask, said)]))
    return left


def named(parts: Sequence[Part]) -> str:
    return " and ".join(part.name for part in parts)


def never_run(unrun: str) -> Doubt:
    return Doubt(f"{unrun} (never run, as an old failure stops the command first)")


def unless_accepted(context: Context, memory: Memory, parts: list[Part]) -> Result | None:
    """An old failure excuses itself, but not the checks behind it."""
    doubt, said = never_run(named(parts)), [line for part in parts for line in part.said]
    subject = f"tests:{doubt.key}"
    reply, sealed = context.replies.get(subject), (context.baseline or {}).get("ids", ())
    if doubt.key in memory.approved or doubt.line in sealed or (reply and reply.granted):
        return None
    advice = _FAILS_ON_ITS_OWN if said else PAST_AN_OLD_FAILURE
    if reply:
        advice = f"{reply.actor} declined: {reply.reason or 'no reason given'}. Fix that failure."
    summary = f"an old failure keeps {named(parts)} from running"
    lines = [
        doubt.line,
        *said,
        "If you approve, the change is not checked by that, and the seal says so.",
    ]
    request = Request(subject, "Go on without the checks behind an old failure", lines)
    return Result("failed", summary, [*said, advice], {}, request)


def _after_the_failure(parts: list[str], reports: int) -> list[str]:
    """Each runner that starts writes a report, so their number says how far the chain got."""
    runners = [
        at for at, part in enumerate(parts) if calls(part, _RUNNERS) and not calls(part, _SETS_UP)
    ]
    return parts[runners[:reports][-1] + 1 :] if runners else []
