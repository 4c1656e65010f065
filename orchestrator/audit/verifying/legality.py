"""Whether the pinned definitions allowed an event, given the state that it found.

The engine decides the same things before it writes. They are stated again here, from the record
alone, so that a record with its hashes recomputed still has to tell a lawful story.
"""

from collections.abc import Callable

import networkx as nx

from orchestrator.engine.moves import consent
from orchestrator.engine.moves.choosing import GATED, Move, runs_gates, step_graph
from orchestrator.engine.moves.gates import recheck_of
from orchestrator.engine.run.briefing import finishes, has_edge, unfinished_needs
from orchestrator.engine.run.state import Run, is_person
from orchestrator.journal import events
from orchestrator.journal.chain import Event, digest
from orchestrator.policy.snapshot import GateSpec


class Broken(Exception):
    """What is wrong with one event, as the end of a sentence about it."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Broken(otherwise)


def check(run: Run, event: Event) -> None:
    if rule := _RULES.get(event.type):
        rule(run, event)


def check_start(run: Run) -> None:
    data = run.started.data
    require(
        data["definitions"] == digest(run.snapshot), "its definitions do not match their digest"
    )
    require(data["workflow"] == (run.workflow and run.workflow["name"]), "it pins another workflow")
    if run.workflow:
        require(not unfinished_needs(run, run.place), f"step {run.place} was not ready to begin")
        require(not data["left_out"], "a workflow cannot leave gates out")


def _by_person(run: Run, event: Event) -> None:
    require(is_person(event.actor), f"only a person may do that, and {event.actor} did")


def _answer(run: Run, event: Event) -> None:
    _by_person(run, event)
    require(event.data["request"] in run.requests, "it answers no open request")


def _submission(run: Run, event: Event) -> None:
    same = event.data["digest"] == digest(event.data["artifact"])
    require(same, "its artifact does not match its digest")


def _result(run: Run, event: Event) -> None:
    data = event.data
    require(event.actor == events.ENGINE, f"only the engine checks gates, and {event.actor} did")
    if data["status"] == "waived":
        require(data["gate"] in run.waivers, f"nobody had waived gate {data['gate']}")
    if data["reused"]:
        earlier = run.passes.get(data["key"])
        require(earlier and earlier.data["tree"] == data["tree"], "it reuses no pass on its tree")


def _unit(run: Run, event: Event) -> None:
    place = event.data["step"]
    require(run.active_unit(place) is not None, f"step {place} had no open unit")
    for gate in run.gates(place):
        if gate["kind"] == "tests":
            _require_proof(run, event, place, gate)


def _transition(run: Run, event: Event) -> None:
    data = event.data
    driven = data["kind"] == "rework" and data["channel"] == "driver"
    move = Move(
        data["kind"], data["from"], data["to"], data["mode"], tuple(data["reopened"]), driven
    )
    source = move.source or ""
    if move.kind != "enter":
        require(source in run.open or source == run.place, f"the run was not in {source}")
    require(_has_shape(run, move, event.actor), f"the definitions allow no {_named(move)}")
    if move.kind in ("ahead", "rework", "detour") and not driven:
        edge = has_edge(run, source, move.mode or "")
        require(edge, f"{run.mode_name(source)} mode has no transition to {move.mode}")
    require(set(move.reopened) == _reopens(run, move), "it reopens the wrong steps")
    if not is_person(event.actor) and (needed := consent.needed(run, move)):
        agreed = _granted(run, source, f"move:{move.kind}:{move.target or move.mode}")
        require(agreed, f"no person agreed to it. {needed.why.rstrip('.')}")
    for place, gate in _owed(run, move, data["tree"]):
        _require_proof(run, event, place, gate)


def _named(move: Move) -> str:
    return f"'{move.kind}' move from {move.source or 'nowhere'} to {move.target or 'the end'}"


def _has_shape(run: Run, move: Move, actor: str) -> bool:
    """Whether this kind of move can lead from its source to its target (G2)."""
    source, target = move.source or "", move.target
    origin, _, detour = source.partition("/")
    if detour:
        return (move.kind, target, move.mode) == ("return", origin, run.mode_name(origin))
    unit = run.active_unit(source)
    if move.kind in GATED and unit is not None and unit + 1 < len(run.units):
        return False
    if target is None:
        ways = {"finish": finishes(run, source), "complete": source in run.steps}
        return ways.get(move.kind, move.kind == "leave" and not run.workflow)
    if move.kind == "detour":
        mode = run.mode(source)
        return (
            mode is not None and move.mode in mode["detours"] and target == f"{source}/{move.mode}"
        )
    if target not in (run.steps or run.snapshot["modes"]) or move.mode != run.mode_name(target):
        return False
    if not run.workflow:
        return move.kind == "ahead" or (move.kind == "rework" and target in run.path[:-1])
    if move.kind in ("ahead", "enter"):
        leaving = source if move.kind == "ahead" else None
        ready = target not in run.done and not unfinished_needs(run, target, leaving)
        return ready and (move.kind == "ahead" or (move.source is None and target not in run.open))
    reopens = move.kind == "reopen" and actor == events.ENGINE
    return target in run.done and (move.kind == "rework" or reopens)


def _reopens(run: Run, move: Move) -> set[str]:
    if move.kind not in ("rework", "reopen") or not (run.workflow and move.target):
        return set()
    following = nx.descendants(step_graph(run), move.target) | {move.target}
    return following & {*run.done, *run.open}


def _owed(run: Run, move: Move, tree: str) -> list[tuple[str, GateSpec]]:
    """The gates that had to pass for this move (G3), and at a finish to pass again (G4)."""
    source = move.source or ""
    owed = [(source, gate) for gate in run.gates(source)] if runs_gates(run, move, tree) else []
    if move.kind == "finish":
        owed += [
            (s, gate) for s in run.done for gate in run.gates(s) if recheck_of(gate) != "never"
        ]
    return owed


def _require_proof(run: Run, event: Event, place: str, gate: GateSpec) -> None:
    name, tree = f"gate {gate['name']} of {place}", event.data["tree"]
    result = run.evidence.get((place, gate["name"]))
    if result is None or result.seq not in event.data["evidence"]:
        raise Broken(f"it has no evidence for {name}")
    status = result.data["status"]
    require(result.seq > run.visits[place].seq, f"the evidence for {name} is of an earlier visit")
    require(status in ("passed", "waived"), f"{name} ended {status}")
    require(result.data["tree"] == tree, f"{name} was checked on another tree")
    if status == "waived":
        return
    by_a_person = _granted(run, place, f"{gate['name']}:{tree}")
    plans = run.submissions.get(place, {}).get("plan")
    if gate["kind"] == "approval":
        approved = (
            _granted(run, place, f"plan:{plans[-1].data['digest']}") if plans else by_a_person
        )
        require(approved, f"{name} passed, but no person had approved")
    elif gate["kind"] == "verdict":
        reviewed = by_a_person or _reviewed(run, place, gate, tree)
        require(reviewed, f"{name} passed, but no independent reviewer had approved that tree")


def _granted(run: Run, place: str, subject: str) -> bool:
    reply = run.visits[place].replies.get(subject) if place in run.visits else None
    return reply is not None and reply.type == events.ApprovalGranted.TYPE


def _reviewed(run: Run, place: str, gate: GateSpec, tree: str) -> bool:
    """G5: the last word on this tree from someone who is not an author was `approve`."""
    distance = gate["options"].get("independent")

    def who(actor: str) -> str:
        return actor.partition("/")[0] if distance == "session" else actor

    authors = set(map(who, run.authors))
    verdicts = [
        submitted.data["artifact"]["verdict"]
        for submitted in run.submissions.get(place, {}).get("verdict", [])
        if submitted.data["tree"] == tree and who(submitted.actor) not in authors
    ]
    return distance != "human" and verdicts[-1:] == ["approve"]


def _second_start(run: Run, event: Event) -> None:
    raise Broken("the run had started already")


_RULES: dict[str, Callable[[Run, Event], None]] = {
    events.RunStarted.TYPE: _second_start,
    events.TransitionFired.TYPE: _transition,
    events.ArtifactSubmitted.TYPE: _submission,
    events.GateChecked.TYPE: _result,
    events.GateWaived.TYPE: _by_person,
    events.CallConfirmed.TYPE: _by_person,
    events.UnitFinished.TYPE: _unit,
    events.ApprovalGranted.TYPE: _answer,
    events.ApprovalRejected.TYPE: _answer,
}
