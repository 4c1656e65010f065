"""Which gates a move or a unit must pass (G3, G4). The engine and the audit both use this."""

from collections.abc import Mapping

from orchestrator.engine.moves.machine import Move
from orchestrator.engine.run import move_table
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import Attested, PerUnit, Recorded, RunsTests
from orchestrator.gates.protocol import Reply, Submission
from orchestrator.journal import events
from orchestrator.journal.snapshot import GateSpec

PlacedGate = tuple[str, GateSpec]


def gates_of(run: Run, place: str) -> list[PlacedGate]:
    return [(place, gate) for gate in run.gates(place)]


def on_leaving(run: Run, move: Move, tree: str) -> list[PlacedGate]:
    """The gates of the place that a move leaves, with the files as in `tree`."""
    place = move.source or ""
    if move.row.gates is None or place in run.done:
        return []
    if move.row.gates == move_table.GATES_IF_CHANGED:
        # A detour's new plan is a change too, as returning makes it the run's.
        unchanged = tree and tree == run.visits[place].tree
        if unchanged and not run.submitted(place, events.PLAN):
            return []
    return gates_of(run, place)


def rechecks(run: Run, move: Move) -> list[PlacedGate]:
    """At the finish, the finished steps' gates whose evidence must hold for the final tree."""
    steps = run.done if move.row.gates == move_table.ALL_GATES else ()
    placed = (pair for step in steps for pair in gates_of(run, step))
    return [(step, gate) for step, gate in placed if registry.recheck_of(gate) != "never"]


def for_unit(run: Run, place: str) -> list[PlacedGate]:
    """The gates for one unit: scope and tests. Others may fail while the plan is half built."""
    gates = run.gates(place)
    if any(registry.can(gate, RunsTests) for gate in gates):
        return [(place, gate) for gate in gates if registry.can(gate, PerUnit)]
    return [(place, gate) for gate in gates if registry.recheck_of(gate) == "again"]


def missing_consent(run: Run, place: str, spec: GateSpec, tree: str) -> str | None:
    """The approval that a gate needs in order to pass, if the record lacks it (G5)."""
    if registry.can(spec, Attested):
        gate = registry.build(spec)
        assert isinstance(gate, Attested)
        authors = frozenset(run.authors)
        return gate.missing(Recorded(tree, submissions(run, place), authors, replies(run, place)))
    if registry.declared(spec).needs_person and spec["name"] not in run.visits[place].granted_gates:
        return "no person had approved"
    return None


def submissions(run: Run, place: str) -> Mapping[str, list[Submission]]:
    return {
        name: [Submission(e.seq, e.actor, e.artifact, e.digest, e.tree, e.facts) for e in submitted]
        for name, submitted in run.submissions.get(place, {}).items()
    }


def replies(run: Run, place: str) -> Mapping[str, Reply]:
    visit = run.visits[place]
    return {
        subject: Reply(visit.is_granted(subject), answer.actor, answer.reason)
        for subject, answer in visit.replies.items()
    }
