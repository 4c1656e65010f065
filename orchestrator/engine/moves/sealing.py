"""The seal: signed last, at the finish, over evidence that holds for the final tree."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.definitions.identity import workflow_digest
from orchestrator.engine.moves.gates import Examination
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.state import Run
from orchestrator.journal import events

_EVIDENCE = ("step", "gate", "kind", "status", "summary", "tree")


def seal(engine: Engine, entry: Entry, examination: Examination) -> None:
    run = entry.run
    gates = [(step, gate) for step in run.done for gate in run.gates(step)]
    if not run.workflow or not any(
        gate["kind"] == "seal" and gate["name"] not in run.waivers for _, gate in gates
    ):
        return
    from orchestrator.gates.kinds.seal import PAYLOAD_TYPE, statement
    from orchestrator.journal import signing

    [row] = engine.store._runs("id = ?", run.id)
    results = (run.evidence[step, gate["name"]].data for step, gate in gates)
    content = statement(
        worktree=examination.worktree,
        run=run.id,
        workflow=run.workflow["name"],
        definitions=workflow_digest(run.snapshot),
        tree=examination.tree,
        base_tree=run.base_tree,
        base_commit=run.started.data["commit"],
        dirty=run.started.data["dirty"],
        gates=[_evidence(result) for result in results],
        skips=[
            {"step": step, "gate": gate["name"], "reason": gate["skip"]}
            for step in run.done
            for gate in run.declared_gates(step)
            if gate["skip"] is not None
        ],
        waivers=[
            {"gate": name, "reason": event.data["reason"], "actor": event.actor}
            for name, event in run.waivers.items()
        ],
        approvers=[
            {"actor": event.actor, "title": event.data["title"], "channel": event.data["channel"]}
            for event in run.approvals
        ],
        head={"seq": row.seq, "hash": row.head},
        plan=examination.plan,
    )
    envelope = signing.sign(engine.home, PAYLOAD_TYPE, content)
    entry.add(events.RunSealed.TYPE, events.ENGINE, {"envelope": envelope})


def _evidence(result: Mapping[str, Any]) -> dict[str, Any]:
    row = {key: result[key] for key in _EVIDENCE}
    if result["kind"] == "tests" and "excused" in result["facts"]:
        row["excused"] = result["facts"]["excused"]
    return row


def write_file(run: Run) -> dict[str, Any]:
    """Put the seal where it can be committed. The journal has it either way."""
    path = Path(run.root, ".modegate", "seals", f"{run.id}.json")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run.seal and run.seal.data["envelope"]))
    except OSError as error:
        return {"seal_note": f"{error}. Get the seal with `modegate export --format seal`."}
    return {"seal": path.relative_to(run.root).as_posix()}
