"""Which gates a move or a unit must pass (G3, G4). The engine and the audit both use this."""

from collections.abc import Iterable, Mapping

from orchestrator.engine.moves.machine import Move, steps_before
from orchestrator.engine.moves.signatures import quorum_of_gate
from orchestrator.engine.run import move_table
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import ABOUT_A_COMMAND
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
    if move.row.gates is None or place not in run.open:
        return []
    if move.row.gates == move_table.GATES_IF_CHANGED:
        # A detour's new plan is a change too, as returning makes it the run's.
        unchanged = tree and tree == run.visits[place].tree
        if unchanged and not run.submitted(place, events.PLAN):
            return []
    return of_this_round(run, place)


def of_this_round(run: Run, place: str) -> list[PlacedGate]:
    """A place's gates, without those that may fail while a group has built half of the plan."""
    gates = gates_of(run, place)
    if not (place in run.flow.groups and run.has_later_rounds(place)):
        return gates
    now = for_unit(run, place)
    return [pair for pair in gates if pair in now or registry.recheck_of(pair[1]) != "again"]


def rechecks(run: Run, move: Move, tree: str) -> list[PlacedGate]:
    """The finished steps' gates whose evidence must hold for `tree`, at the finish or a command."""
    if move.row.gates == move_table.ALL_GATES:
        return _lasting(run, run.done)
    if move.row.gates != move_table.EARLIER_GATES or not run.evidence:
        return []
    # A command may leave work half done for the next, so its own changes wait for the finish.
    vouched = {tree}
    for ended in reversed(run.flow.commands):
        vouched |= {ended.before} if ended.tree in vouched else set()
    before = steps_before(run, move.target or "")
    due = _lasting(run, (step for step in run.done if step in before))
    results = (run.evidence.get((step, gate["name"])) for step, gate in due)
    hold = all(r and r.tree in vouched and r.status in ("passed", "waived") for r in results)
    return [] if hold else due


def _lasting(run: Run, steps: Iterable[str]) -> list[PlacedGate]:
    ran = (step for step in steps if step not in run.flow.skipped)
    placed = (pair for step in ran for pair in gates_of(run, step))
    return [(step, gate) for step, gate in placed if registry.recheck_of(gate) != "never"]


def lacks_output(run: Run, place: str) -> bool:
    wanted = place in run.open and place in run.steps and "output" in run.steps[place]
    return wanted and not run.submitted(place, events.OUTPUT)


def skipped_before(run: Run, command: str | None) -> list[str]:
    """The skipped steps that a command comes after; with None, all, as the finish does."""
    skipped = run.flow.skipped
    found = skipped & steps_before(run, command) if command and skipped else skipped
    return sorted(found, key=run.done.__getitem__)


def is_outdated(run: Run, step: str, tree: str) -> bool:
    """Whether the step's condition read a change other than the present one."""
    read = run.flow.conditions[step].change
    return read is not None and list(read) != [run.base_tree, tree]


def flow_objection(run: Run, move: Move, tree: str) -> str | None:
    """What a move still lacks besides its gates, in a few words."""
    flow, source, target = run.flow, move.source or "", move.target or ""
    if move.row.gates is None:
        return None
    if lacks_output(run, source):
        return f"step {source} has no output"
    if flow.sealed_tree not in (None, tree):
        return "the files are not those that were sealed"
    runs = move_table.START_COMMAND in move.row.effects
    if runs or move.row.gates == move_table.ALL_GATES:
        for step in skipped_before(run, target if runs else None):
            if is_outdated(run, step, tree) or flow.is_due(step):
                return f"step {step} was skipped for other files"
    if runs and command_needs_consent(run, target, tree):
        return f"no person agreed to run step {target}"
    return None


def command_subject(step: str, tree: str) -> str:
    return f"{ABOUT_A_COMMAND}{step}:{tree}"


def command_needs_consent(run: Run, step: str, tree: str) -> bool:
    """A command that failed, or that would run on files which no step left, waits for a person.

    So does one that only an observed run could have come to.
    """
    unproved = run.unheeded or (run.observed and step in run.flow.after_seal)
    if step not in run.flow.failures and run.flow.settled_tree in (None, tree) and not unproved:
        return False
    return not (step in run.visits and run.visits[step].is_granted(command_subject(step, tree)))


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
        given = replies(run, place)
        if quorum_of_gate(spec):  # only its own requests were held to its approvers
            own = {r.seq for r, _ in run.signed if (r.kind, r.gate) == ("gate", spec["name"])}
            given = {subject: reply for subject, reply in given.items() if reply.request in own}
        return gate.missing(Recorded(tree, submissions(run, place), authors, given))
    if registry.declared(spec).needs_person and spec["name"] not in run.visits[place].granted_gates:
        return "no person had approved"
    return None


def submissions(run: Run, place: str) -> Mapping[str, list[Submission]]:
    return {
        name: [_submission(run, event) for event in submitted]
        for name, submitted in run.submissions.get(place, {}).items()
    }


def _submission(run: Run, event: events.ArtifactSubmitted) -> Submission:
    now = run.base.submissions[event.seq]
    known = (event.seq, event.actor, event.artifact, event.digest)
    return Submission(*known, now.tree, event.facts, now.entry_tree, now.rebased)


def replies(run: Run, place: str) -> Mapping[str, Reply]:
    visit = run.visits[place]
    return {
        subject: Reply(
            visit.is_granted(subject),
            answer.actor,
            answer.reason,
            answer.seq < run.base.moved,
            [signature["signer"] for signature in answer.signatures or ()],
            answer.request,
        )
        for subject, answer in visit.replies.items()
    }
