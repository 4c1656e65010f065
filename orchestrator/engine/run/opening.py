"""Starting a run: pinning its definitions (G6), and noting the tree that it begins with."""

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from orchestrator.engine.moves.gates import Examination, peers
from orchestrator.engine.run import markers, members
from orchestrator.engine.run.closing import close, record_releases, tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.state import NO_MODE, Run
from orchestrator.errors import BadInput, Refused
from orchestrator.gates import registry
from orchestrator.journal import events
from orchestrator.journal.chain import FORMAT, canonical, digest
from orchestrator.journal.masking import mask
from orchestrator.policy.rules import can_write
from orchestrator.policy.snapshot import GateSpec, Snapshot
from orchestrator.worktree.roots import in_git
from orchestrator.worktree.tree import Worktree

MAX_TASK = 100_000


def new_id() -> str:
    return secrets.token_hex(6)


def started_data(
    run: str, root: str, snapshot: Snapshot, step: str, channel: str
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "run": run,
        "root": root,
        "session": None,
        "workflow": snapshot["workflow"] and snapshot["workflow"]["name"],
        "task": "",
        "snapshot": snapshot,
        "definitions": digest(snapshot),
        "step": step,
        "tree": "",
        "commit": None,
        "dirty": [],
        "left_out": {},
        "channel": channel,
    }


class Opening:
    """A run about to start. Making one does the slow work; `commit` needs the lock only briefly.

    With `owner`, it governs that session alone. `replaces` names the bare runs that it closes.
    """

    def __init__(
        self,
        engine: Engine,
        snapshot: Snapshot,
        actor: str,
        channel: str,
        *,
        mode: str = NO_MODE,
        task: str = "",
        owner: Caller | None = None,
        replaces: Sequence[str] = (),
        root: Path | None = None,
        id: str | None = None,
    ) -> None:
        self.engine, self.actor, self.owner, self.replaces = engine, actor, owner, replaces
        self.id, self.root = id or new_id(), root or engine.root
        workflow = snapshot["workflow"]
        _require_startable(snapshot, self.root, task)
        record_releases(engine.store)
        step = workflow["order"][0] if workflow else mode
        self.data = started_data(self.id, str(self.root), snapshot, step, channel)
        self.data |= {
            "task": mask(task.encode(errors="replace").decode()),
            "session": owner and owner.session,
        }
        self.obstacles = _obstacles(snapshot, self.root)
        if workflow is None:
            self.data["left_out"] = self.obstacles
        if in_git(self.root):
            self._note_tree()

    def open(self) -> Run:
        try:
            with self.engine.store.transaction():
                self.commit()
        except BaseException:
            self.discard()
            raise
        return self.settle()

    def commit(self) -> None:
        """Call it inside a transaction, and then `settle`, or `discard` if the commit failed."""
        store, data, root = self.engine.store, self.data, str(self.root)
        members.require_no_lost_run(store, data["session"], [root])
        for run in self.replaces:
            close(
                store, run, "finished", self.actor, f"Replaced by run {self.id}.", data["channel"]
            )
        if self.owner:
            taken = store._runs("session = ? AND closed IS NULL", self.owner.session)
        else:
            taken = store._runs("root = ? AND closed IS NULL AND session IS NULL", root)
        if taken:
            raise already_open(taken[0].id, taken[0].workflow)
        store.add_run(self.id, root, data["session"], data["workflow"], data["task"])
        store.append_raw(self.id, events.RunStarted.TYPE, self.actor, data)
        for mode in (NO_MODE, *data["snapshot"]["modes"]):
            rules = canonical(_rules_for(data["snapshot"], mode))
            store.execute("INSERT INTO rules VALUES (?, ?, ?)", self.id, mode, rules)
        if self.owner:
            members.join(store, self.id, self.owner)
        else:
            markers.mark(store.home, self.id, root)
        with self.engine.ledger.writing(self.id):
            pass  # which stores the run's position for the hook

    def discard(self) -> None:
        tidy(self.engine.home, self.id)

    def settle(self) -> Run:
        for run_id in self.replaces:
            tidy(self.engine.home, run_id)
        take_first_baselines(self.engine, self.engine.ledger.load(self.id))
        return self.engine.ledger.load(self.id)

    def _note_tree(self) -> None:
        try:
            worktree = Worktree(self.root, self.engine.scratch(self.id))
            tree = worktree.fingerprint()
            self.data |= {"tree": tree, "commit": worktree.head(), "dirty": worktree.dirty(tree)}
        except BaseException:
            self.discard()
            raise


def take_first_baselines(engine: Engine, run: Run) -> None:
    """A run that begins in a writing mode has no transition at which to take them."""
    if run.base_tree and (mode := run.mode()) and can_write(mode):
        examination = Examination(engine, run)
        examination.take_baselines(run.place, all_gates(run))
        if examination.tree == run.base_tree and not examination.edits():
            with engine.ledger.writing(run.id) as entry:
                examination.record_preparations(entry)


def already_open(run: str, workflow: str | None) -> Refused:
    what = f"workflow {workflow}" if workflow else "a bare mode"
    return Refused(
        f"Run {run} ({what}) is still open here. Finish it, or have a person run "
        "`modegate abort`. To work on two things at once, use another git worktree."
    )


def all_gates(run: Run) -> list[GateSpec]:
    """Every gate that this run may come to."""
    left_out = run.started.data["left_out"]
    return [gate for _, gate in _pinned_gates(run.snapshot) if gate["name"] not in left_out]


def detour_gates(run: Run) -> set[str]:
    """The gates of a workflow that no step has, so that only a detour comes to them."""
    on_the_way = (gate for step in run.steps.values() for gate in step["gates"] if not gate["skip"])
    return {gate["name"] for gate in all_gates(run)} - {gate["name"] for gate in on_the_way}


def _pinned_gates(snapshot: Snapshot) -> Iterable[tuple[list[GateSpec], GateSpec]]:
    """Each gate that is not skipped, with those that stand beside it."""
    modes, workflow = snapshot["modes"], snapshot["workflow"]
    if workflow:
        steps = workflow["steps"].values()
        detours = sorted({name for step in steps for name in modes[step["mode"]]["detours"]})
        groups = [step["gates"] for step in steps]
        groups += [modes[name]["gates"] for name in detours if name in modes]
    else:
        groups = [mode["gates"] for mode in modes.values()]
    return ((group, gate) for group in groups for gate in group if gate["skip"] is None)


def _obstacles(snapshot: Snapshot, root: Path) -> dict[str, str]:
    """The gates that cannot run in this project, and why."""
    found: dict[str, str] = {}
    asked = set()
    for group, spec in _pinned_gates(snapshot):
        if (key := canonical(spec)) in asked:
            continue
        asked.add(key)
        try:
            gate = registry.build(spec)
            why = gate.obstacle(root, peers(snapshot["config"], group))
        except Exception:
            continue  # a broken gate is not one to leave out: checking it reports the error
        if gate.needs_tree and not in_git(root):
            why = "It compares trees, and this folder is no git repository."
        elif spec["kind"] == "seal" and snapshot["workflow"] is None:
            why = "Only a workflow is sealed."
        elif spec["kind"] == "command" and snapshot["workflow"] is None:
            why = None  # its author set it up, so a missing program is an error and not a pass
        if why:
            found[spec["name"]] = why
    return found


def _require_startable(snapshot: Snapshot, root: Path, task: str) -> None:
    if len(task) > MAX_TASK:
        raise BadInput(f"The task is over {MAX_TASK:,} characters. Put it in a file and name that.")
    if snapshot["workflow"] and not in_git(root):
        raise BadInput(
            f"A workflow ties its evidence to a git repository, and {root} is not one. "
            "Run `git init` there, or use a bare mode: `modegate mode plan`."
        )
    if snapshot["config"]["sandbox"]:
        from orchestrator.policy import sandbox

        if why := sandbox.probe():
            raise Refused(why)


def _rules_for(snapshot: Snapshot, mode: str) -> dict[str, Any]:
    """The slice of a snapshot that the hook reads for each call: one mode, and no prose."""
    mounts = snapshot["config"]["mounts"] + (snapshot["modes"][mode]["mounts"] if mode else [])
    items = ((key, snapshot["library"][key]) for key in mounts)
    return {
        "config": {**snapshot["config"], "gates": {}},
        "modes": {mode: {**snapshot["modes"][mode], "body": "", "gates": []}} if mode else {},
        "library": {key: {**item, "text": "", "variants": {}} for key, item in items},
        "agents": snapshot["agents"],
    }
