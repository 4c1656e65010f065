"""`mode(submit)`: how a read-only mode delivers its work."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from orchestrator.definitions.artifacts import ARTIFACTS
from orchestrator.engine.moves import observing
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.outcome import Outcome, files_changed, run_changed
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.offers import way_on, ways_back
from orchestrator.engine.run.outputs import masking_note
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import ADVICE
from orchestrator.gates.protocol import ArtifactRefused, CannotCheck
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask
from orchestrator.journal.shapes import Objection

MAX_BYTES = 1024 * 1024
_PROBLEMS_SHOWN = 100
# Callers that no hook has identified. `mcp` is a call that reached the server with no hook.
_UNHOOKED = {"api", "cli", "mcp"}


def submit(
    engine: Engine, run: Run, place: str, caller: Caller, name: str | None, artifact: Any
) -> Outcome:
    declared = run.gates(place) if run.workflow else run.declared_gates(place)
    takers = [(registry.kind(gate["kind"]).artifact, gate) for gate in declared]
    names = sorted({taken for taken, _ in takers if taken})
    names += [events.OUTPUT] if place in run.steps and "output" in run.steps[place] else []
    name = name or (names[0] if len(names) == 1 else None)
    if name is None or name not in names:
        takes = f"takes: {', '.join(names)}" if names else f"takes no artifact. {way_on(run)}"
        return Outcome("invalid_artifact", f"{run.mode_name(place)} mode {takes}")
    judges = [gate for taken, gate in takers if taken == name and gate in run.gates(place)]
    run, followed = follow_base(engine, run, caller.actor)
    if not followed.ok:
        return followed
    visit, gates = (run.visits[place].seq, run.base_tree), GateRound(engine, run)
    facts: dict[str, Any] = {}
    unheeded: list[Objection] = []
    try:
        parsed = _output(run, place, artifact) if name == events.OUTPUT else _parse(name, artifact)
        if name == events.VERDICT and caller.host == "mcp" and run.hosts - _UNHOOKED:
            raise ArtifactRefused([_UNIDENTIFIED])
        for gate in judges:
            try:
                facts |= gates.accept(place, gate, parsed, caller.actor)
            except ArtifactRefused as refused:
                # Later steps rely on a plan. An author's verdict is only discounted by its gate.
                if observing.holds_to(run, gate) or name != events.VERDICT:
                    raise
                why = refused.problems[0]
                unheeded.append(observing.objection(f"submit {name}", "invalid_artifact", why))
    except ArtifactRefused as refused:
        return _refuse(engine, run, place, caller, name, refused.problems, gates)
    except CannotCheck as error:
        return Outcome("verification_failed", mask(f"The {name} could not be checked: {error}"))
    if edits := gates.edits():
        return files_changed(edits)
    content = parsed if isinstance(parsed, dict) else parsed.model_dump(mode="json")
    with engine.ledger.writing(run.id) as entry:
        if (
            entry.run.visits[place].seq,
            entry.run.base_tree,
        ) != visit or place not in entry.run.open:
            return run_changed(entry.run.place)
        gates.record_preparations(entry)
        if unheeded:
            entry.add(events.ENGINE, observing.event(run, place, None, unheeded))
        submitted = events.ArtifactSubmitted(
            step=place,
            name=name,
            artifact=content,
            digest=digest(content),
            tree=gates.tree,
            facts=facts,
        )
        entry.add(caller.actor, submitted)
    masked = masking_note(run, place, str(artifact), content) if name == events.OUTPUT else []
    onward = "\n".join([*observing.note(unheeded), *masked, _next_move(entry.run, submitted)])
    return Outcome(None, onward, extra={"name": name, "digest": submitted.digest})


def _next_move(run: Run, submitted: events.ArtifactSubmitted) -> str:
    verdicts = run.submitted(submitted.step, submitted.name)
    stands = any(
        each.requests_changes and run.base.tree_of(each) == submitted.tree for each in verdicts
    )
    if stands and (back := ways_back(run)):
        earlier = "" if submitted.requests_changes else "An earlier request for changes stands. "
        return f'{earlier}The author goes back with operation "set", name "{back[0]}".'
    return str(submitted.facts.get(ADVICE) or way_on(run))


_UNIDENTIFIED = (
    "No hook identified this call, so it cannot count as an independent review. "
    "Ask the person to run `modegate doctor`."
)


def _output(run: Run, step: str, artifact: Any) -> dict[str, Any]:
    from orchestrator.engine.tool.outputs import fitted  # slow to import, and rarely needed

    value = fitted(run.steps[step]["output"], artifact)
    if len(json.dumps(value, ensure_ascii=False).encode()) > run.flow.room(step):
        raise ArtifactRefused(["with the earlier items' outputs it is over the limit of 1 MiB"])
    return {"value": value}


def _parse(name: str, artifact: Any) -> Any:
    try:
        # Some models send the object as a string of JSON.
        text = artifact if isinstance(artifact, str) else json.dumps(artifact, ensure_ascii=False)
        size = len(text.encode())
    except (RecursionError, TypeError, ValueError) as error:
        raise ArtifactRefused([f"It is not plain JSON: {error}"]) from error
    if size > MAX_BYTES:
        raise ArtifactRefused(["It is over the limit of 1 MiB. Make it shorter."])
    try:
        return ARTIFACTS[name].model_validate_json(text)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc'])) or 'artifact'}: {problem['msg']}"
            for problem in error.errors()
        )
        raise ArtifactRefused(list(problems)) from error


def _refuse(
    engine: Engine,
    run: Run,
    place: str,
    caller: Caller,
    name: str,
    problems: Sequence[str],
    gates: GateRound,
) -> Outcome:
    shown = [mask(problem) for problem in problems[:_PROBLEMS_SHOWN]]
    if len(problems) > len(shown):
        shown.append(f"and {len(problems) - len(shown)} more")
    gates.edits()  # so that what a check left behind is not taken for the agent's work
    with engine.ledger.writing(run.id) as entry:
        gates.record_preparations(entry)
        entry.add(caller.actor, events.ArtifactRefused(step=place, name=name, problems=shown))
    message = "\n".join([f"The {name} was not accepted:", *(f"- {line}" for line in shown)])
    is_output = name == events.OUTPUT
    schema = run.steps[place]["output"] if is_output else ARTIFACTS[name].model_json_schema()
    return Outcome("invalid_artifact", message, extra={"problems": shown, "schema": schema})
