"""Starting a run: pinning its definitions (G6), and noting the tree that it begins with."""

import json
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.engine.run import markers, members, relocation
from orchestrator.engine.run.closing import close, record_releases, tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.first_files import FirstFiles, look_at
from orchestrator.engine.run.flow import first_place
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.outputs import first_reader
from orchestrator.engine.run.pinned_gates import obstacles
from orchestrator.engine.run.progress import NO_MODE
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.environment import variables
from orchestrator.journal import events
from orchestrator.journal.chain import FORMAT, digest
from orchestrator.journal.masking import MASK, mask, mask_all
from orchestrator.journal.snapshot import Snapshot, StepSpec
from orchestrator.journal.store import Store
from orchestrator.worktree.roots import in_git
from orchestrator.worktree.tree import Worktree

MAX_TASK = 100_000
_TERMINALS = ("cli", "api", "driver")  # the channels whose variables are a person's own


def new_id() -> str:
    return secrets.token_hex(6)


def first_event(
    run: str,
    root: str,
    snapshot: Snapshot,
    step: str,
    channel: str,
    *,
    task: str = "",
    session: str | None = None,
    left_out: Mapping[str, str] | None = None,
    files: FirstFiles | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> events.RunStarted:
    files = files or FirstFiles()
    return events.RunStarted(
        format=FORMAT,
        run=run,
        root=root,
        session=session,
        workflow=snapshot["workflow"]["name"] if snapshot["workflow"] else None,
        task=task,
        snapshot=snapshot,
        definitions=digest(snapshot),
        step=step,
        tree=files.tree,
        commit=files.commit,
        dirty=list(files.dirty),
        base=files.base,
        upstream=files.upstream,
        left_out=left_out or {},
        channel=channel,
        inputs=inputs or None,
    )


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
        inputs: Mapping[str, Any] | None = None,
        base: str | None = None,
    ) -> None:
        self.engine, self.actor, self.owner, self.replaces = engine, actor, owner, replaces
        self.id, self.root = id or new_id(), root or engine.root
        workflow = snapshot["workflow"]
        require_startable(snapshot, self.root, task)
        inputs = checked_inputs(snapshot, inputs)
        record_releases(engine.store)
        engine.catch_up(self.root)
        self.obstacles = obstacles(snapshot, self.root)
        self._found = self._files(snapshot["config"].get("target"), base)
        self.started = first_event(
            self.id,
            str(self.root),
            snapshot,
            first_place(workflow) if workflow else mode,
            channel,
            task=mask(task.encode(errors="replace").decode()),
            session=owner.session if owner else None,
            left_out=None if workflow else self.obstacles,
            files=self._found,
            inputs=inputs,
        )

    def open(self) -> Run:
        try:
            with self.engine.store.transaction():
                self.commit()
        except BaseException:
            self.discard()
            raise
        return self.settle()

    def commit(self) -> None:
        """Open the run, inside a transaction. Then call `settle`, or `discard` if that failed."""
        store, started, root = self.engine.store, self.started, self.started.root
        members.require_no_lost_run(store, started.session, [root])
        for run in self.replaces:
            close(
                store, run, "finished", self.actor, f"Replaced by run {self.id}.", started.channel
            )
        taken = store.session_run(self.owner.session) if self.owner else store.worktree_run(root)
        if taken:
            raise already_open(taken.id, taken.workflow)
        store.add_run(self.id, root, started.session, started.workflow, started.task)
        store.append(self.id, self.actor, started)
        if started.snapshot["config"].get("observe"):
            store.append(self.id, events.ENGINE, events.RunObserved())
        if remote := self._found.remote:
            store.append(self.id, events.ENGINE, events.RemoteNoted(address=mask(remote)))
        if self._found.change:
            store.append(self.id, events.ENGINE, self._found.change)
        add_rules(store, self.id, started.snapshot)
        if self.owner:
            members.join(store, self.id, self.owner)
        else:
            markers.mark(store.home, self.id, root)
        if started.channel in _TERMINALS:
            variables.remember(Path(store.home, "scratch", self.id))
        relocation.anchor_at(store.home, self.id, root)
        with self.engine.ledger.writing(self.id):
            pass  # leaving the block stores the run's position for the hook

    def discard(self) -> None:
        tidy(self.engine.home, self.id)

    def settle(self) -> Run:
        for run_id in self.replaces:
            tidy(self.engine.home, run_id)
        return self.engine.ledger.load(self.id)

    def _files(self, target: str | None, base: str | None) -> FirstFiles:
        if not in_git(self.root):
            return FirstFiles()
        try:
            return look_at(Worktree(self.root, self.engine.scratch(self.id)), target, base)
        except BaseException:
            self.discard()
            raise


def checked_inputs(snapshot: Snapshot, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """The workflow's inputs, masked as all of a record is, and with the defaults filled in."""
    workflow = snapshot["workflow"]
    if not (workflow and (given or "inputs" in workflow)):
        return {}
    from orchestrator.definitions.language.values import resolve_inputs

    if not isinstance(given or {}, Mapping):
        raise BadInput('Give the inputs as one object, in the form {"name": "value"}.')
    inputs = json.loads(json.dumps(resolve_inputs(workflow, given or {})))
    masked: dict[str, Any] = mask_all(inputs)
    for name in (name for name in inputs if masked[name] != inputs[name]):
        # An agent can see that a value was masked. A command or a condition cannot.
        if step := first_reader(workflow["steps"], "inputs", name, prompts=False):
            raise BadInput(
                f"Part of input '{name}' looks like a secret, so step {step} would read {MASK} in "
                f"its place: {_around_a_mask(masked[name])}\nGive a credential in an environment "
                "variable, which commands inherit. Reword other text, or pass it in a file."
            )
    _require_few_items(workflow["steps"], masked)
    return masked


def _require_few_items(steps: Mapping[str, StepSpec], inputs: Mapping[str, Any]) -> None:
    """Inputs cannot change, so the run would fail at that step, after all the work before it."""
    if not (loops := {name: step for name, step in steps.items() if "foreach" in step}):
        return  # so that Jinja is not loaded
    from orchestrator.definitions.language.evaluation import MAX_ITEMS, count_from_inputs

    for name, step in loops.items():
        count = count_from_inputs(step["foreach"], step.get("when"), inputs)
        if count and count > MAX_ITEMS:
            raise BadInput(
                f"The inputs give step {name} {count:,} items, and the limit is {MAX_ITEMS:,}. "
                "Split them over several runs."
            )


def _around_a_mask(value: Any) -> str:
    before, hidden, _ = json.dumps(value, ensure_ascii=False).rpartition(MASK)
    return f"...{before[-40:]}{hidden}"


def already_open(run: str, workflow: str | None) -> Refused:
    what = f"workflow {workflow}" if workflow else "a bare mode"
    return Refused(
        f"Run {run} ({what}) is still open here. Finish it, or have a person run "
        "`modegate pause` or `modegate abort`. To work on two things at once, use another "
        "git worktree."
    )


def require_startable(snapshot: Snapshot, root: Path, task: str) -> None:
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


def add_rules(store: Store, run: str, snapshot: Snapshot) -> None:
    for mode in (NO_MODE, *snapshot["modes"]):
        store.add_rules(run, mode, _rules_for(snapshot, mode))


def _rules_for(snapshot: Snapshot, mode: str) -> Snapshot:
    """The slice of a snapshot that the hook reads for each call: one mode, and no prose."""
    mounts = snapshot["config"]["mounts"] + (snapshot["modes"][mode]["mounts"] if mode else [])
    items = ((key, snapshot["library"][key]) for key in mounts)
    return {
        "format": snapshot["format"],
        "workflow": None,
        "config": {**snapshot["config"], "gates": {}},
        "modes": {mode: {**snapshot["modes"][mode], "body": "", "gates": []}} if mode else {},
        "library": {key: {**item, "text": "", "variants": {}} for key, item in items},
        "agents": snapshot["agents"],
    }
