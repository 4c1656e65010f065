"""Runs gates on one tree, outside any lock, and holds their results for the record (G3, G4)."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.definitions.artifacts import Plan
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError
from orchestrator.gates import registry
from orchestrator.gates.commands.process import Runner
from orchestrator.gates.protocol import Context, Gate, Reply, Result, Submission
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask, mask_all
from orchestrator.log import debug as log
from orchestrator.policy.paths import Places
from orchestrator.policy.snapshot import ConfigSpec, GateSpec
from orchestrator.worktree.tree import Worktree

GATE_SESSION = "gate:"  # with the run's id, in a gate command's MODEGATE_SESSION


@dataclass(frozen=True)
class Check:
    """One gate's result at one place."""

    place: str
    gate: GateSpec
    result: Result
    seconds: float = 0.0
    key: str | None = None
    reused: bool = False

    @property
    def passed(self) -> bool:
        return self.result.status in ("passed", "waived")

    @property
    def failed(self) -> bool:
        return self.result.status in ("failed", "error")

    @cached_property
    def report(self) -> dict[str, Any]:
        return {
            "step": self.place,
            "gate": self.gate["name"],
            "status": self.result.status,
            "summary": mask(self.result.summary),
            "details": [mask(line) for line in self.result.details],
        }


def peers(config: ConfigSpec, gates: Iterable[GateSpec]) -> dict[str, dict[str, Any]]:
    return {g["name"]: g["options"] for g in (*config["gates"].values(), *gates) if not g["skip"]}


def recheck_of(gate: GateSpec) -> str:
    """What the finish does with this gate's evidence: again, reopen or never."""
    try:
        own = registry.kind(gate["kind"]).recheck
    except ModegateError:
        return "again"  # and so is reported as an error, unless it is waived
    if gate["recheck"] is False:
        return "never"
    return "again" if gate["recheck"] and own == "never" else own


class Examination:
    def __init__(self, engine: Engine, run: Run) -> None:
        self.engine = engine
        self.run = run
        self.checks: list[Check] = []
        self.worktree = Worktree(Path(run.root), engine.scratch(run.id), run.leftovers)
        self.tree = self._fingerprint()
        self._baselines: list[dict[str, Any]] = []
        self._leftovers: list[str] = []
        self._passes: dict[str, Result] = {}
        self._looked = False

    def check(
        self, place: str, gates: Iterable[GateSpec], message: str | None = None
    ) -> list[Check]:
        checks = [self._check(place, gate, message) for gate in gates]
        self.checks += checks
        return checks

    def accept(self, place: str, gate: GateSpec, artifact: Any, actor: str) -> dict[str, Any]:
        self._looked = True
        return dict(registry.build(gate).accept(self._context(place, gate), artifact, actor))

    def take_baselines(self, place: str, gates: Iterable[GateSpec]) -> None:
        """For those of the gates that compare with the code as it was before the first edit."""
        taken = set(self.run.baselines)
        for spec in gates:
            key = _baseline_key(spec)
            if key in taken or spec["name"] in self.run.waivers:
                continue
            taken.add(key)
            data: dict[str, Any] = {"key": key, "gate": spec["name"], "baseline": None}
            try:
                gate = registry.build(spec)
                if type(gate).baseline is Gate.baseline:
                    continue
                self._looked = True
                self.engine.progress(f"{spec['name']}: taking a baseline")
                # Not masked: it holds names and hashes, which later results must match exactly.
                data["baseline"] = gate.baseline(self._context(place, spec))
            except Exception as error:
                data["problem"] = _cause(spec, error)
            self._baselines.append(data)

    def edits(self) -> list[str]:
        """The files that changed while gates ran. What the gates left behind does not count."""
        if not (self._looked and self.tree) or self._fingerprint() == self.tree:
            return []
        planned = [path for unit in self.run.units for path in unit["files"]]
        self._leftovers += self.worktree.absorb(self.tree, planned)
        return list(self.worktree.changes(self.tree, self._fingerprint()))

    def record_preparations(self, entry: Entry) -> None:
        if self._leftovers:
            entry.add(events.LeftoversNoted.TYPE, events.ENGINE, {"paths": self._leftovers})
        for data in self._baselines:
            entry.add(events.BaselineTaken.TYPE, events.ENGINE, data)

    def record(self, entry: Entry) -> list[int]:
        """Adds the results to the journal, and returns their seqs."""
        self.record_preparations(entry)
        return [
            entry.add(events.GateChecked.TYPE, events.ENGINE, self._data(c)).seq
            for c in self.checks
        ]

    def record_requests(self, entry: Entry, actor: str, blocking: bool) -> None:
        for check in self.checks:
            if request := check.result.request:
                data = {
                    "kind": "gate",
                    "step": check.place,
                    "gate": check.gate["name"],
                    "subject": request.subject,
                    "title": mask(request.title),
                    "lines": [mask(line) for line in request.lines],
                    "adopts": dict(request.adopts),
                    "blocking": blocking,
                    "overrules": check.failed and not request.adopts,
                }
                entry.request(actor, data)

    def _data(self, check: Check) -> dict[str, Any]:
        return {
            **check.report,
            "kind": check.gate["kind"],
            "facts": mask_all(dict(check.result.facts)),
            "tree": self.tree,
            "seconds": round(check.seconds, 3),
            "key": check.key,
            "reused": check.reused,
        }

    def _fingerprint(self) -> str:
        return self.worktree.fingerprint() if self.run.base_tree else ""

    def _check(self, place: str, spec: GateSpec, message: str | None) -> Check:
        name, began = spec["name"], time.monotonic()
        if waiver := self.run.waivers.get(name):
            who = waiver.actor.partition(":")[2]
            return Check(place, spec, Result("waived", f"Waived by {who}: {waiver.data['reason']}"))
        self._looked = True
        key = None
        try:
            gate, context = registry.build(spec), self._context(place, spec, message)
            if gate.slow and self.tree:
                key = self._key(place, spec, gate, context)
                if earlier := self._earlier_pass(key):
                    return Check(place, spec, earlier, key=key, reused=True)
                self.engine.progress(f"{name}: running")
            result = gate.check(context)
            digest(dict(result.facts))  # facts that are not JSON fail here, as this gate's error
        except Exception as error:
            result = Result("error", _cause(spec, error))
        if key and result.status == "passed":
            self._passes[key] = result
        log("gate checked", run=self.run.id, gate=name, status=result.status)
        return Check(place, spec, result, time.monotonic() - began, key)

    def _key(self, place: str, spec: GateSpec, gate: Gate[Any], context: Context) -> str:
        """Everything that a slow gate's result depends on."""
        run = self.run
        submitted = [s.seq for s in context.submissions.get(gate.artifact or "", ())]
        plan = run.plan and [
            run.plan.data["digest"],
            len(context.plan.units if context.plan else []),
        ]
        return digest([spec["kind"], spec["options"], self.tree, plan, submitted])

    def _earlier_pass(self, key: str) -> Result | None:
        if event := self.run.passes.get(key):
            return Result(
                "passed", event.data["summary"], event.data["details"], event.data["facts"]
            )
        return self._passes.get(key)

    @cached_property
    def plan(self) -> Plan | None:
        return Plan.model_validate(self.run.plan.data["artifact"]) if self.run.plan else None

    def _context(self, place: str, spec: GateSpec, message: str | None = None) -> Context:
        run, plan = self.run, self.plan
        visit = run.visits[place]
        if plan and (unit := run.active_unit(place)) is not None:
            plan = plan.model_copy(update={"units": plan.ordered()[: unit + 1]})
        baseline = run.baselines.get(_baseline_key(spec))
        return Context(
            root=Path(run.root),
            config=run.snapshot["config"],
            runner=self._runner,
            worktree=self.worktree,
            tree=self.tree,
            base_tree=run.base_tree,
            entry_tree=visit.tree,
            base_commit=run.started.data["commit"],
            bare=run.workflow is None,
            plan=plan,
            submissions={
                name: [
                    Submission(e.seq, e.actor, *(e.data[k] for k in _SUBMISSION)) for e in submitted
                ]
                for name, submitted in run.submissions.get(place, {}).items()
            },
            authors=frozenset(run.authors),
            allowed_paths=frozenset(run.allowed_paths),
            adopted=frozenset(run.adopted),
            replies={
                subject: Reply(e.type == events.ApprovalGranted.TYPE, e.actor, e.data["reason"])
                for subject, e in visit.replies.items()
            },
            baseline=baseline.data["baseline"] if baseline else None,
            peers=peers(run.snapshot["config"], run.gates(place)),
            message=message,
            home=self.engine.home,
            progress=self.engine.progress,
        )

    @cached_property
    def _runner(self) -> Runner:
        return Runner(
            Path(self.run.root),
            # Gates run the agent's code, which must not be able to act as a person (G5).
            env={"MODEGATE_SESSION": GATE_SESSION + self.run.id, "MODEGATE_HOME": self.engine.home},
            sandbox=self._sandbox(),
            deadline=self.engine.deadline,
            progress=self.engine.progress,
        )

    def _sandbox(self) -> Callable[[Sequence[str]], list[str]] | None:
        run, config = self.run, self.run.snapshot["config"]
        if not config["sandbox"]:
            return None
        from orchestrator.policy import sandbox
        from orchestrator.policy.rules import tier_of

        if why := sandbox.unavailable():
            raise ModegateError(why)
        places, mode = Places(run.root, self.engine.home, config), run.mode()
        network = mode is not None and tier_of(mode, "network.egress") == "safe"
        return lambda folders: sandbox.arguments(
            places, writable=True, network=network, cwd=run.root, also_writable=folders
        )


_SUBMISSION = ("artifact", "digest", "tree", "facts")


def _baseline_key(spec: GateSpec) -> str:
    return digest([spec["kind"], spec["options"]])


def _cause(spec: GateSpec, error: Exception) -> str:
    if isinstance(error, ModegateError):
        return mask(str(error))
    log("gate crashed", gate=spec["name"], exc_info=error)
    return mask(f"The gate crashed: {type(error).__name__}: {error}")
