"""Takes what gates compare with: their findings on the run's base."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from orchestrator import log
from orchestrator.engine.moves import side_by_side
from orchestrator.engine.moves.gate_inputs import GateInputs, baseline_key
from orchestrator.engine.moves.outcome import cause_of
from orchestrator.engine.run.pinned_gates import PinnedGate
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError
from orchestrator.gates import registry
from orchestrator.gates.environment.manifests import is_manifest
from orchestrator.gates.protocol import Context, Gate
from orchestrator.gates.tool_gate import ToolGate, ToolOptions
from orchestrator.journal import events
from orchestrator.journal.snapshot import GateSpec
from orchestrator.worktree.tree import Worktree


class Baselines:
    """For one round. `prepared` builds a gate, with the files made ready for its commands."""

    def __init__(
        self,
        run: Run,
        inputs: GateInputs,
        worktree: Worktree,
        tree: str,
        prepared: Callable[[GateSpec], Gate[Any]],
        progress: Callable[[str], None],
    ) -> None:
        self._run, self._inputs, self._worktree, self._tree = run, inputs, worktree, tree
        self._prepared, self._progress = prepared, progress

    def foreseen(self, gates: Iterable[PinnedGate]) -> list[PinnedGate]:
        """The gates that lack a baseline, apart from those whose `paths` the plan stays out of."""
        planned = self._worktree.planned
        return [
            gate
            for gate in self._lacking(gates)
            if not (planned and (where := _with_paths(gate.spec)))
            or any(map(where.may_watch, [*planned, *self._changes()]))
        ]

    def unforeseen(self, gates: Iterable[PinnedGate]) -> list[PinnedGate]:
        """The gates that came to apply after all.

        Once the dependencies have changed, the old code may fail with them, which excuses nothing.
        """
        late = [(g, where) for g in self._lacking(gates) if (where := _with_paths(g.spec))]
        changes = self._changes() if late and self._run.base_tree else []
        if any(map(is_manifest, changes)):
            return []
        return [gate for gate, where in late if any(map(where.watches, changes))]

    def on_a_late_base(self, gates: Iterable[PinnedGate]) -> list[PinnedGate]:
        """The gates that apply and lack a baseline, as the base came after the change."""
        lacking = self._lacking(gates) if self._run.base.is_late else []
        return [
            gate
            for gate in lacking
            if not (where := _with_paths(gate.spec)) or any(map(where.watches, self._changes()))
        ]

    def failed(self, gates: Iterable[PinnedGate]) -> list[PinnedGate]:
        """The gates whose baseline failed, as long as the files are still the base's.

        After an edit, ignored build output may come from the new code, and excuse its failures.
        """
        failed = {key for key, taken in self._run.baselines.items() if taken.problem}
        if not failed or self._tree != self._run.base_tree:
            return []
        return [gate for key, gate in self._by_key(gates).items() if key in failed]

    def take(self, gates: list[PinnedGate]) -> list[events.BaselineTaken]:
        """They are of the base, even if some files have been edited since."""
        taken = []
        for batch in side_by_side.batches(gates, self._job):
            side_by_side.run_together([job for _, job in batch if job])
            taken += [self._take(gate) for gate, _ in batch]
        return taken

    def _lacking(self, gates: Iterable[PinnedGate]) -> list[PinnedGate]:
        known = {*self._run.baselines, *self._inputs.baselines}
        return [gate for key, gate in self._by_key(gates).items() if key not in known]

    def _by_key(self, gates: Iterable[PinnedGate]) -> dict[str, PinnedGate]:
        """One gate for each baseline that these gates have."""
        run, by_key = self._run, dict[str, PinnedGate]()
        for gate in gates:
            if gate.spec["name"] not in run.waivers and registry.declared(gate.spec).has_baseline:
                by_key.setdefault(baseline_key(gate.spec), gate)
        return by_key

    def _changes(self) -> list[str]:
        return list(self._worktree.changes(self._run.base_tree, self._tree))

    def _job(self, pinned: PinnedGate) -> side_by_side.Job | None:
        if self._tree != self._run.base_tree or not registry.can(pinned.spec, ToolGate):
            return None
        try:
            gate, context = self._prepared(pinned.spec), self._context(pinned)
        except ModegateError:
            return None
        assert isinstance(gate, ToolGate)
        if not gate.shares_executions:
            return None
        return side_by_side.Job(
            gate.name, partial(gate.baseline, context), gate.only_reads(context)
        )

    def _take(self, pinned: PinnedGate) -> events.BaselineTaken:
        run, name, key = self._run, pinned.spec["name"], baseline_key(pinned.spec)
        self._progress(f"{name}: taking a baseline")
        try:
            with log.bound(run=run.id, step=run.place, gate=name):
                gate, context = self._prepared(pinned.spec), self._context(pinned)
                with self._worktree.showing(run.base_tree, self._changes()):
                    # Not masked: it holds names and hashes, which later results must match exactly.
                    found = gate.baseline(context)
        except Exception as error:
            return events.BaselineTaken(key=key, gate=name, baseline=None, problem=cause_of(error))
        if found is not None and (runs := self._inputs.executions.earlier_runs(user_of(name))):
            found = {**found, "executed_in": runs}
        return events.BaselineTaken(key=key, gate=name, baseline=found)

    def _context(self, pinned: PinnedGate) -> Context:
        context = self._inputs.context(self._run.place, pinned)
        once = self._inputs.once(pinned, user_of(pinned.spec["name"]))
        return replace(context, tree=self._run.base_tree, once=once)


def user_of(gate: str) -> str:
    """Who a baseline's executions are for. The gate's own pass says nothing of them."""
    return f"baseline of {gate}"


def _with_paths(spec: GateSpec) -> ToolOptions | None:
    if "paths" in spec["options"] and registry.can(spec, ToolGate):
        return ToolOptions(paths=spec["options"]["paths"])
    return None
