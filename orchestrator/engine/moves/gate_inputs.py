"""What a gate is given of a run: its context, its sandbox, and the key under which it is reused."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from orchestrator.definitions.artifacts import Plan
from orchestrator.engine.moves import owed
from orchestrator.engine.moves.write_scopes import scopes_at
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.pinned_gates import PinnedGate
from orchestrator.engine.run.state import Run
from orchestrator.errors import CannotCheck
from orchestrator.gates.commands.execution import Once
from orchestrator.gates.commands.process import Runner
from orchestrator.gates.environment import variables
from orchestrator.gates.protocol import Context, Evidence, Gate, Peers
from orchestrator.gates.reuse.executions import Executions
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.journal.snapshot import GateSpec
from orchestrator.policy import sandbox
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.rules import tier_of
from orchestrator.worktree.tree import Worktree

GATE_SESSION = "gate:"  # with the run's id, in a gate command's MODEGATE_SESSION


def baseline_key(spec: GateSpec) -> str:
    """Gates with the same kind and options share a baseline, whatever their names."""
    return digest([spec["kind"], spec["options"]])


class _EarlierResults(Sequence[Evidence]):
    """Made when first read: few gates read it, and a long run has thousands of results."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @cached_property
    def _all(self) -> list[Evidence]:
        run, moved = self._run, self._run.base.moved
        return [
            Evidence(e.gate, e.kind, e.status, e.tree, e.facts, e.seq < moved)
            for e in run.results
            # What another unit's trial showed is of code that is not there, unless it was merged.
            if e.unit in (None, run.unit_apart) or e.unit in run.merged.get(e.step, ())
        ]

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]


class GateInputs:
    def __init__(self, engine: Engine, run: Run, worktree: Worktree, tree: str) -> None:
        self._engine, self._run, self._worktree, self._tree = engine, run, worktree, tree
        self.variables = variables.of_run(worktree.scratch)
        self.executions = Executions(worktree, engine.home, run.id, self.variables)
        self.baselines: dict[str, events.BaselineTaken] = {}  # taken in this round, by key
        self._earlier = _EarlierResults(run)

    @cached_property
    def plan(self) -> Plan | None:
        return Plan.model_validate(self._run.plan.artifact) if self._run.plan else None

    def at(self, place: str, spec: GateSpec) -> PinnedGate:
        return PinnedGate(spec, self._run.mode_name(place) or "", self._run.gates(place))

    def context(self, place: str, gate: PinnedGate, message: str | None = None) -> Context:
        """Build a gate's context. `place` is the gate's own, except when taking a baseline."""
        run, plan = self._run, self.plan
        if plan and (opened := run.units_opened(place)) is not None:
            units = plan.ordered()
            plan = plan.model_copy(update={"units": [units[index] for index in opened]})
        unit = run.unit_at(place)
        key = baseline_key(gate.spec)
        baseline = self.baselines.get(key) or run.baselines.get(key)
        return Context(
            root=Path(run.root),
            config=run.snapshot["config"],
            runner=self._runner(gate),
            worktree=self._worktree,
            tree=self._tree,
            base_tree=run.base_tree,
            entry_tree=run.visits[place].tree,
            base_commit=run.base.commit,
            base_ancestors=[*filter(None, [run.base.first["commit"]]), *run.base.tips],
            own_ancestors=run.base.own,
            base_given=run.started.base is not None and place in run.steps,
            bare=run.workflow is None,
            plan=plan,
            submissions=owed.submissions(run, place),
            authors=frozenset(run.authors),
            allowed_paths=frozenset(run.allowed_paths),
            adopted=frozenset(run.adopted),
            replies=owed.replies(run, place),
            baseline=baseline.baseline if baseline else None,
            peers=Peers(gate.beside, run.snapshot["config"], run.workflow),
            message=message,
            home=self._engine.home,
            progress=self._engine.progress,
            earlier=self._earlier,
            scopes=scopes_at(
                run, place, plan.files if plan else None, self._tree, self._engine.home
            ),
            once=self.once(gate, gate.spec["name"]),
            on_trial=(unit["files"], run.tried_on) if unit and run.tried_on else None,
        )

    def once(self, gate: PinnedGate, user: str) -> Once:
        return partial(self.executions.once, user, self._is_offline(gate))

    def reuse_key(self, pinned: PinnedGate, gate: Gate[Any], context: Context) -> str:
        """A digest of everything that this gate's result depends on (G4)."""
        run, spec = self._run, pinned.spec
        units = context.plan.units if context.plan else ()
        declared = {
            "plan": run.plan and [run.plan.digest, sorted(unit.id for unit in units)],
            "artifact": [each.seq for each in context.submissions.get(gate.artifact or "", ())],
            "peers": context.peers,
            "answers": [
                {subject: reply.granted for subject, reply in context.replies.items()},
                sorted(context.adopted),
                sorted(context.allowed_paths),
            ],
        }
        parts: dict[str, object] = {name: declared[name] for name in gate.depends_on}
        if (
            isinstance(gate, ToolGate)
            and gate.options.applies(context)
            and (stale := gate.stale(context))
        ):
            parts["stale"] = [each.packages for each in stale]
        return digest(
            [
                spec["kind"],
                spec["options"],
                self._tree,
                run.root,
                self._is_offline(pinned),
                parts,
                gate.reuse_state(context),
            ]
        )

    def _runner(self, gate: PinnedGate) -> Runner:
        engine, run = self._engine, self._run
        return Runner(
            Path(run.root),
            variables=self.variables.values,
            # Gates run the agent's code, which must not be able to act as a person (G5).
            env={"MODEGATE_SESSION": GATE_SESSION + run.id, "MODEGATE_HOME": engine.home},
            sandbox=self._sandbox(gate) if run.snapshot["config"]["sandbox"] else None,
            deadline=engine.deadline,
            progress=engine.progress,
        )

    def _sandbox(self, gate: PinnedGate) -> Callable[[Sequence[str]], list[str]]:
        """The sandbox of the gate's own step, wherever the run stands now."""
        if why := sandbox.unavailable():
            raise CannotCheck(why)
        root, network = self._run.root, self._has_network(gate)
        run_paths = RunPaths(root, self._engine.home, self._run.snapshot["config"])
        return lambda folders: sandbox.arguments(
            run_paths, writable=True, network=network, cwd=root, also_writable=folders
        )

    def _is_offline(self, gate: PinnedGate) -> bool:
        return self._run.snapshot["config"]["sandbox"] and not self._has_network(gate)

    def _has_network(self, gate: PinnedGate) -> bool:
        return tier_of(self._run.snapshot["modes"][gate.mode], "network.egress") == "safe"
