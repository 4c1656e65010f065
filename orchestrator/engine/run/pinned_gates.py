"""The gates that a run may come to, and those of them that cannot run in its project."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import RunsAnyCommand, Seals
from orchestrator.gates.protocol import Peers
from orchestrator.journal.chain import canonical
from orchestrator.journal.snapshot import GateSpec, Snapshot
from orchestrator.worktree.roots import in_git


class PinnedGate(NamedTuple):
    spec: GateSpec
    mode: str  # of its step
    beside: list[GateSpec]  # all the gates of that step


def all_gates(run: Run) -> list[PinnedGate]:
    return [gate for gate in _pinned(run.snapshot) if gate.spec["name"] not in run.started.left_out]


def gate_names(run: Run) -> set[str]:
    return {gate.spec["name"] for gate in all_gates(run)}


def gates_called(run: Run, name: str) -> list[str]:
    """The gate with this name, or each entry of the list with it."""
    specs = (gate.spec for gate in all_gates(run))
    return sorted({s["name"] for s in specs if name in (s["name"], s.get("entry_of"))})


def detour_gates(run: Run) -> set[str]:
    """The gates that belong to no step of the workflow, and so run only in a detour."""
    return gate_names(run) - {gate["name"] for step in run.steps for gate in run.gates(step)}


def obstacles(snapshot: Snapshot, root: Path) -> dict[str, str]:
    """The gates that cannot run in this project, and why."""
    distinct = {canonical(gate.spec): gate for gate in reversed(list(_pinned(snapshot)))}
    found = ((g.spec["name"], _obstacle(g, snapshot, root)) for g in reversed(distinct.values()))
    return {name: why for name, why in found if why}


def _obstacle(pinned: PinnedGate, snapshot: Snapshot, root: Path) -> str | None:
    try:
        gate = registry.build(pinned.spec)
        why = gate.obstacle(root, Peers(pinned.beside, snapshot["config"], snapshot["workflow"]))
    except Exception:
        return None  # a broken gate is kept, so that checking it reports the error
    if gate.needs_tree and not in_git(root):
        return "It compares trees, and this folder is no git repository."
    if snapshot["workflow"]:
        return why
    if isinstance(gate, Seals):
        return "Only a workflow is sealed."
    return None if isinstance(gate, RunsAnyCommand) else why


def _pinned(snapshot: Snapshot) -> Iterator[PinnedGate]:
    modes, workflow = snapshot["modes"], snapshot["workflow"]
    if workflow:
        steps = [step for step in workflow["steps"].values() if step["mode"]]
        detours = sorted({name for step in steps for name in modes[step["mode"]]["detours"]})
        groups = [(step["mode"], step["gates"]) for step in steps]
        groups += [(name, modes[name]["gates"]) for name in detours]
    else:
        groups = [(name, mode["gates"]) for name, mode in modes.items()]
    for mode, gates in groups:
        yield from (PinnedGate(spec, mode, gates) for spec in gates if spec["skip"] is None)
