"""A test that the plan names may be run by any one of a run's suites."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator.engine.moves.gate_inputs import baseline_key
from orchestrator.engine.moves.outcome import Check
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import RunsTests


def beside_other_suites(run: Run, checks: Sequence[Check], check: Check) -> Check:
    kind = registry.declared(check.gate)
    if not issubclass(kind, RunsTests):
        return check
    result = kind.beside(check.result, _other_suites(run, checks, check))
    # A revised result no longer counts as a reused pass.
    return check if result is check.result else replace(check, result=result, reused=False)


def _other_suites(
    run: Run, checks: Sequence[Check], check: Check
) -> Iterator[Mapping[str, Any] | None]:
    """The latest facts of each other test command of the run; None for one yet to run."""
    latest: dict[str, Mapping[str, Any] | None] = {}
    for place in (*run.steps, check.place):
        for spec in run.gates(place):
            if registry.can(spec, RunsTests):
                event = run.evidence.get((place, spec["name"])) if place in run.done else None
                key = baseline_key(spec)
                latest[key] = event.facts if event else latest.get(key)
    latest |= {
        key: other.result.facts for other in checks if (key := baseline_key(other.gate)) in latest
    }
    del latest[baseline_key(check.gate)]
    yield from latest.values()
