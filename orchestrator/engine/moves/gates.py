"""Runs gates on one tree, outside any lock, and holds their results for the record (G3, G4)."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator import log
from orchestrator.engine.moves import owed
from orchestrator.engine.moves.gate_inputs import GateInputs, baseline_key
from orchestrator.engine.moves.outcome import Check
from orchestrator.engine.moves.owed import PlacedGate
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.pinned_gates import all_gates
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError
from orchestrator.gates import registry
from orchestrator.gates.abilities import Attested, RunsAnyCommand, RunsTests
from orchestrator.gates.protocol import Result
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask, mask_all
from orchestrator.journal.snapshot import GateSpec
from orchestrator.worktree.tree import Worktree


class GateRound:
    """One round of checks, on the files as they were when the round was created."""

    def __init__(self, engine: Engine, run: Run) -> None:
        self.engine = engine
        self.run = run
        self.checks: list[Check] = []
        self.notes: list[str] = []  # for the agent, whether or not the gates pass
        self.worktree = Worktree(Path(run.root), engine.scratch(run.id), run.leftovers)
        self.tree = self._fingerprint()
        self.inputs = GateInputs(engine, run, self.worktree, self.tree)
        self._baselines: list[events.BaselineTaken] = []
        self._leftovers: list[str] = []
        self._passes: dict[str, Result] = {}  # of this round, by reuse key
        self._gate_ran = False

    def check(
        self, gates: Iterable[PlacedGate], message: str | None = None, early_from: str | None = None
    ) -> list[Check]:
        """`early_from` is the step that the run is in, if the gates belong to later steps."""
        first = len(self.checks)
        for place, spec in gates:
            with log.bound(run=self.run.id, step=place, gate=spec["name"]):
                check = self._check(place, spec, message, early_from or place)
                log.debug("gate checked", status=check.result.status, reused=check.reused)
            self.checks.append(self._as_early(check) if early_from else check)
        self.checks[first:] = [self._beside_other_suites(check) for check in self.checks[first:]]
        return self.checks[first:]

    def accept(self, place: str, spec: GateSpec, artifact: Any, actor: str) -> dict[str, Any]:
        self._gate_ran = True
        with log.bound(run=self.run.id, step=place, gate=spec["name"]):
            context = self.inputs.context(place, self.inputs.at(place, spec))
            return dict(registry.build(spec).accept(context, artifact, actor))

    def take_baselines(self) -> None:
        """Take a baseline for each gate that compares with the code from before the first edit."""
        run, taken = self.run, set(self.run.baselines)
        for pinned in all_gates(run):
            name, key = pinned.spec["name"], baseline_key(pinned.spec)
            if key in taken or name in run.waivers:
                continue
            taken.add(key)
            if not registry.declared(pinned.spec).has_baseline:
                continue
            self._gate_ran = True
            self.engine.progress(f"{name}: taking a baseline")
            try:
                with log.bound(run=run.id, step=run.place, gate=name):
                    # Not masked: it holds names and hashes, which later results must match exactly.
                    context = self.inputs.context(run.place, pinned)
                    found = registry.build(pinned.spec).baseline(context)
                event = events.BaselineTaken(key=key, gate=name, baseline=found)
            except Exception as error:
                problem = _cause(error)
                event = events.BaselineTaken(key=key, gate=name, baseline=None, problem=problem)
            self._baselines.append(event)

    def edits(self) -> list[str]:
        """The files that changed while gates ran. What the gates left behind does not count."""
        if not self._gate_ran or self._fingerprint() == self.tree:
            return []
        planned = [path for unit in self.run.units for path in unit["files"]]
        self._leftovers += self.worktree.absorb(self.tree, planned)
        return list(self.worktree.changes(self.tree, self._fingerprint()))

    def record_preparations(self, entry: Entry) -> None:
        """Record the leftovers and baselines, which stay valid even if the results do not."""
        if self._leftovers:
            entry.add(events.ENGINE, events.LeftoversNoted(paths=self._leftovers))
        for baseline in self._baselines:
            entry.add(events.ENGINE, baseline)

    def record(self, entry: Entry) -> list[int]:
        """Adds the results to the journal, and returns their seqs."""
        self.record_preparations(entry)
        return [entry.add(events.ENGINE, self._event(check)).seq for check in self.checks]

    def record_requests(self, entry: Entry, actor: str, blocking: bool) -> None:
        for check in self.checks:
            if (request := check.result.request) and not check.early:
                asked = events.ApprovalRequested(
                    kind="gate",
                    step=check.place,
                    gate=check.gate["name"],
                    subject=request.subject,
                    title=mask(request.title),
                    lines=[mask(line) for line in request.lines],
                    adopts=dict(request.adopts),
                    blocking=blocking,
                    overrules=check.failed and not request.adopts,
                )
                entry.request(actor, asked)

    def _event(self, check: Check) -> events.GateChecked:
        return events.GateChecked(
            step=check.place,
            gate=check.gate["name"],
            kind=check.gate["kind"],
            status=check.result.status,
            summary=check.summary,
            details=check.details,
            facts=mask_all(dict(check.result.facts)),
            tree=self.tree,
            seconds=round(check.seconds, 3),
            key=check.key,
            reused=check.reused,
            early=check.early or None,
        )

    def _fingerprint(self) -> str:
        return self.worktree.fingerprint() if self.run.base_tree else ""

    def _check(self, place: str, spec: GateSpec, message: str | None, stands_in: str) -> Check:
        name, began, key = spec["name"], time.monotonic(), None
        if waiver := self.run.waivers.get(name):
            who = waiver.actor.partition(":")[2]
            return Check(place, spec, Result("waived", f"Waived by {who}: {waiver.reason}"))
        if awaited := self._approval_before(place, spec):
            return Check(place, spec, Result("waiting", f"not run until {awaited} has passed"))
        self._gate_ran = True
        try:
            gate, pinned = registry.build(spec), self.inputs.at(place, spec)
            context = self.inputs.context(stands_in, pinned, message)
            if gate.slow and self.tree and not gate.needs_person:
                key = self.inputs.reuse_key(pinned, gate, context)
                if earlier := self._earlier_pass(key):
                    return Check(place, spec, earlier, key=key, reused=True)
                self.engine.progress(f"{name}: running")
            result = gate.check(context)
            digest(dict(result.facts))  # facts that are not JSON fail here, as this gate's error
            passed = result.status == "passed"
            if (
                passed
                and gate.needs_person
                and owed.missing_consent(self.run, place, spec, self.tree)
            ):
                result = Result("error", "The gate needs a person, and passed without asking one.")
        except Exception as error:
            result = Result("error", _cause(error))
        if key and result.status == "passed":
            self._passes[key] = result
        return Check(place, spec, result, time.monotonic() - began, key)

    def _approval_before(self, place: str, spec: GateSpec) -> str | None:
        """The gate that a command must wait for: one before it that lacks somebody's word."""
        if not registry.can(spec, RunsAnyCommand):
            return None
        unmet = (check for check in self.checks if check.place == place and not check.passed)
        for check in unmet:
            kind = registry.declared(check.gate)
            if kind.needs_person or issubclass(kind, Attested) or check.result.status == "waiting":
                return check.gate["name"]
        return None

    def _as_early(self, check: Check) -> Check:
        if check.result.status in ("error", "waiting"):
            heading = f"In step {check.place}, {check.gate['name']} will hold the run"
            self.notes.append("\n  ".join([f"{heading}: {check.summary}", *check.details]))
        return replace(check, early=True)

    def _earlier_pass(self, key: str) -> Result | None:
        if event := self.run.passes.get(key):
            return Result("passed", event.summary, event.details, event.facts)
        return self._passes.get(key)

    def _beside_other_suites(self, check: Check) -> Check:
        kind = registry.declared(check.gate)
        if not issubclass(kind, RunsTests):
            return check
        result = kind.beside(check.result, self._other_suites(check))
        # A revised result no longer counts as a reused pass.
        return check if result is check.result else replace(check, result=result, reused=False)

    def _other_suites(self, check: Check) -> Iterator[Mapping[str, Any] | None]:
        """The latest facts of each other test command of the run; None for one yet to run."""
        run = self.run
        latest: dict[str, Mapping[str, Any] | None] = {}
        for place in (*run.steps, check.place):
            for spec in run.gates(place):
                if registry.can(spec, RunsTests):
                    event = run.evidence.get((place, spec["name"])) if place in run.done else None
                    key = baseline_key(spec)
                    latest[key] = event.facts if event else latest.get(key)
        latest |= {
            key: other.result.facts
            for other in self.checks
            if (key := baseline_key(other.gate)) in latest
        }
        del latest[baseline_key(check.gate)]
        yield from latest.values()


def _cause(error: Exception) -> str:
    if isinstance(error, ModegateError):
        return mask(str(error))
    log.internal_error(error)
    return mask(f"The gate crashed: {type(error).__name__}: {error}")
