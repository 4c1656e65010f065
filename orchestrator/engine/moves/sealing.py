"""The seal: signed last, at the finish, over evidence that holds for the final tree."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from orchestrator.definitions.identity import workflow_digest
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.isolation import local_files
from orchestrator.engine.moves.owed import gates_of
from orchestrator.engine.moves.statement import PAYLOAD_TYPE, statement
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.outputs import Outputs, step_facts
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import NamesApprovers, RunsTests, Seals
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.journal.snapshot import GateSpec
from orchestrator.policy.paths import RunPaths
from orchestrator.worktree import line_marks
from orchestrator.worktree.git import content_id

MAX_MARKED = 50_000  # added lines in one seal


def seal(entry: Entry, checked: GateRound) -> None:
    run, engine = entry.run, checked.engine
    ran = [step for step in run.done if step not in run.flow.skipped]
    gates = [pair for step in ran for pair in gates_of(run, step)]
    sealing = (gate for step in run.steps for gate in run.gates(step) if registry.can(gate, Seals))
    if run.observed or not run.workflow or all(gate["name"] in run.waivers for gate in sealing):
        return
    from orchestrator.journal import signing  # slow to import, and most moves do not need it

    checked.isolation.exclude()
    row = engine.store.find(run.id)
    content = statement(
        worktree=checked.worktree,
        run=run.id,
        workflow=run.workflow["name"],
        definitions=workflow_digest(run.snapshot),
        file_digests=run.snapshot.get("file_digests", {}),
        tree=checked.tree,
        base_tree=run.base_tree,
        base_commit=run.base.commit,
        dirty=run.base.dirty,
        gates=[_evidence(gate, run.evidence[step, gate["name"]]) for step, gate in gates],
        skips=[
            {"step": step, "gate": gate["name"], "reason": gate["skip"]}
            for step in ran
            for gate in run.declared_gates(step)
            if gate["skip"] is not None
        ],
        waivers=[
            {"gate": name, "reason": event.reason, "actor": event.actor}
            for name, event in run.waivers.items()
        ],
        approvers=[
            {"actor": event.actor, "title": event.title, "channel": event.channel}
            for event in run.approvals
        ],
        head={"seq": row.seq, "hash": row.head},
        plan=checked.inputs.plan,
        local_files=local_files(run),
    )
    content["predicate"] |= _path_taken(run)
    content["predicate"] |= _signatures(run)
    if policies := run.snapshot["config"].get("organisation"):
        named = [
            {**policy, "digest": digest({**policy, "name": ""})} for policy in policies.values()
        ]
        content["predicate"]["organisation"] = {"version": version("modegate"), "policies": named}
    content["predicate"]["lines"] = _marked_lines(run, checked)
    envelope = signing.sign(engine.home, PAYLOAD_TYPE, content)
    entry.add(events.ENGINE, events.RunSealed(envelope=envelope))


def _signatures(run: Run) -> dict[str, Any]:
    rows = [
        {
            "request": request.seq,
            **{key: request.data.get(key) for key in ("step", "gate", "subject", "by")},
            "count": request.count or 1,
            "answers": [
                {"signer": each["signer"], "claim": each["claim"], "signature": each["signature"]}
                for each in granted.signatures or ()
            ],
        }
        for request, granted in run.signed
    ]
    return {"signatures": rows} if rows else {}


def _marked_lines(run: Run, checked: GateRound) -> dict[str, list[line_marks.Stretch]]:
    """For `blame`. A file that may hold secrets gets no marks, as they would confirm a guess."""
    worktree, room = checked.worktree, MAX_MARKED
    paths = RunPaths(run.root, checked.engine.home, run.snapshot["config"])
    entries = {path: after for path, _, after in worktree.compare(run.base_tree, checked.tree)}
    added = {}
    files = worktree.added_lines(run.base_tree, checked.tree)
    for path in sorted(files, key=lambda path: len(files[path])):
        is_plain = entries.get(path, "").startswith("100") and not paths.secret(
            f"{run.root}/{path}"
        )
        if is_plain and (room := room - len(files[path])) >= 0:
            added[path] = files[path]
    blobs = worktree.reader.stream([content_id(entries[path]) for path in added])
    unmarked: dict[str, list[line_marks.Stretch]] = {p: [] for p in entries if p not in files}
    return unmarked | {
        path: line_marks.stretches(line_marks.marks_of(content, run.id), added[path])
        for path, (_, pieces) in zip(added, blobs, strict=True)
        if (content := b"".join(pieces)).count(b"\n") <= line_marks.MAX_LINES
    }


def _path_taken(run: Run) -> dict[str, Any]:
    """The inputs, and each step's condition and output. An output stands as its digest."""
    outputs, rows = Outputs(run), []
    for step in run.done:
        row = {key: value for key, value in step_facts(run, step).items() if key != "output"}
        row |= {"output_digest": digest(outputs[step])} if step in outputs else {}
        row |= {"skipped": True} if step in run.flow.skipped else {}
        rows += [{"step": step, **row}] if row else []
    inputs = run.started.inputs
    return ({"steps": rows} if rows else {}) | ({"inputs": dict(inputs)} if inputs else {})


def _evidence(gate: GateSpec, result: events.GateChecked) -> dict[str, Any]:
    kind = registry.declared(gate)
    carried = kind.sealed_facts if issubclass(kind, RunsTests) else ()
    carried = ("request",) if issubclass(kind, NamesApprovers) else carried
    return {
        "step": result.step,
        "gate": result.gate,
        "kind": result.kind,
        "status": result.status,
        "summary": result.summary,
        "tree": result.tree,
        **{name: result.facts[name] for name in carried if name in result.facts},
    }


def file_of(run: Run) -> str:
    return f".modegate/seals/{run.id}.json"


def write_file(run: Run, root: Path | None = None) -> dict[str, str]:
    """Write the seal where it can be committed. The journal has it even if this fails."""
    path = Path(root or run.root, file_of(run))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # As formatters leave JSON, so that a commit's hooks have nothing to change in it.
        path.write_text(json.dumps(run.seal and run.seal.envelope, indent=2, sort_keys=True) + "\n")
    except OSError as error:
        return {"seal_note": f"{error}. Get the seal with `modegate export --format seal`."}
    return {"seal": file_of(run)}
