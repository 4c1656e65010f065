"""Runs gates on one tree, outside any lock, and holds their results for the record (G3, G4)."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from orchestrator import log
from orchestrator.definitions.artifacts import Plan
from orchestrator.engine.moves import observing, owed, side_by_side
from orchestrator.engine.moves.baselines import Baselines, user_of
from orchestrator.engine.moves.change import worktree_of
from orchestrator.engine.moves.gate_inputs import GateInputs
from orchestrator.engine.moves.isolation import Isolation, planned_paths
from orchestrator.engine.moves.outcome import Check, cause_of
from orchestrator.engine.moves.owed import PlacedGate
from orchestrator.engine.moves.signatures import with_quorum
from orchestrator.engine.moves.statement import committed_tree
from orchestrator.engine.moves.suites import beside_other_suites
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.pinned_gates import PinnedGate, all_gates
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError
from orchestrator.gates import registry
from orchestrator.gates.abilities import ChecksEdits, RunsAnyCommand, Seals
from orchestrator.gates.environment import variables
from orchestrator.gates.protocol import Context, Gate, Result
from orchestrator.gates.read_only import rewrites
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask, mask_all
from orchestrator.journal.snapshot import GateSpec
from orchestrator.policy.rules import can_write


class GateRound:
    """One round of checks, on the files as they were when the round was created."""

    def __init__(self, engine: Engine, run: Run) -> None:
        self.engine = engine
        self.run = run
        self.checks: list[Check] = []
        self.worktree, self._base_tree = worktree_of(engine, run), run.base_tree
        self.tree = self.worktree.fingerprint() if run.base_tree else ""
        self.inputs = GateInputs(engine, run, self.worktree, self.tree)
        self.isolation = Isolation(engine, run, self.worktree, self.tree)
        self.notes: list[str] = []  # for the agent, whether or not the gates pass
        self._baselines = Baselines(
            run, self.inputs, self.worktree, self.tree, self._prepared, engine.progress
        )
        self._passes: dict[str, Result] = {}  # of this round, by reuse key
        self._gate_ran = self._checked_writing = self._sought_hidden_work = False

    def check(
        self, gates: Iterable[PlacedGate], message: str | None = None, early_from: str | None = None
    ) -> list[Check]:
        """`early_from` is the step that the run is in, if the gates belong to later steps."""
        first, due = len(self.checks), list(gates)
        self._take(self._baselines.on_a_late_base(self.inputs.at(*gate) for gate in due))
        with_paths = (self.inputs.at(*gate) for gate in due if "paths" in gate[1]["options"])
        self._take(self._baselines.unforeseen(with_paths))
        executions = self.inputs.executions

        def check_one(place: str, spec: GateSpec) -> Check:
            with log.bound(run=self.run.id, step=place, gate=spec["name"]):
                check = self._check(place, spec, message, early_from or place)
                log.debug("gate checked", status=check.result.status, reused=check.reused)
            return replace(check, early=bool(early_from))

        def attempt() -> list[Check]:
            self._forget_passes(self.checks[first:])
            del self.checks[first:]
            for batch in side_by_side.batches(due, partial(self._job, early_from)):
                jobs = [job for _, job in batch if job]
                seconds = side_by_side.run_together(jobs)
                for (place, spec), job in batch:
                    check, name = check_one(place, spec), spec["name"]
                    disturbed = job and name in seconds and job.may_be_disturbed(jobs)
                    # A gate fails only on an execution that was made now, and on its own.
                    if check.failed and (disturbed or executions.recalled_from(name)):
                        executions.forget([name])
                        check = check_one(place, spec)
                    self.checks.append(replace(check, seconds=check.seconds + seconds.get(name, 0)))
            executions.stamp()
            return self.checks[first:]

        # Sought before the commands run, as they may create again what the agent has deleted.
        objector = None if message or early_from else self._objector_to_hidden_work(due)
        checks = self.isolation.run(attempt, lambda checks: not any(c.failed for c in checks))
        if any(check.failed for check in checks) and self.isolation.made_more_than_reports():
            # Their output is set aside next time, and a later gate may need it to be made again.
            spent = self._forget_passes(checks)
            checks = [replace(c, key=None) if c in spent else c for c in checks]
        checks = [beside_other_suites(self.run, self.checks, check) for check in checks]
        if failure := next((c for c in checks if c.failed and _runs_commands(c.gate)), None):
            explained = self.isolation.explained(failure.result)
            checks[checks.index(failure)] = replace(failure, result=explained)
        if objector is not None:
            result = self.isolation.refusing_hidden_work(checks[objector].result)
            checks[objector] = replace(checks[objector], result=result, key=None, reused=False)
        checks = [self._naming_lacking_variables(check) for check in checks]
        executions.forget(
            [c.gate["name"] for c in checks if c.result.status in ("failed", "error")]
        )
        for check in checks if early_from else ():
            self._tell_early(check)
        self.checks[first:] = checks
        return checks

    def accept(self, place: str, spec: GateSpec, artifact: Any, actor: str) -> dict[str, Any]:
        def attempt() -> dict[str, Any] | Exception:
            self.inputs.executions.forget([spec["name"]])
            try:
                context = self.inputs.context(place, self.inputs.at(place, spec))
                return dict(self._prepared(spec).accept(context, artifact, actor))
            except Exception as error:
                return error  # raised once the command's leftovers have been noted

        self._gate_ran = True
        with log.bound(run=self.run.id, step=place, gate=spec["name"]):
            if isinstance(facts := self.isolation.run(attempt), Exception):
                raise facts
            return facts

    def take_baselines(self) -> None:
        """Take a baseline for each gate that compares with the code from before the first edit."""
        # The plan that this very move adopts.
        for submitted in self.run.submitted(self.run.place, events.PLAN)[-1:]:
            self.worktree.planned |= planned_paths(Plan.model_validate(submitted.artifact).files)
        self.isolation.exclude()
        self._take(self._baselines.foreseen(all_gates(self.run)))

    def retake_failed_baselines(self) -> None:
        self._take(self._baselines.failed(all_gates(self.run)))

    def _take(self, gates: list[PinnedGate]) -> None:
        attempted: list[str] = []

        def attempt() -> list[events.BaselineTaken]:
            self.inputs.executions.forget(attempted)
            attempted.extend(user_of(gate.spec["name"]) for gate in gates)
            taken = self._baselines.take(gates)
            self.inputs.executions.stamp()
            return taken

        if gates:
            self._gate_ran = True
            self.inputs.baselines |= {b.key: b for b in self.isolation.run(attempt, baseline=True)}

    def edits(self) -> list[str]:
        """Ends the round. Returns the files that changed meanwhile, apart from gates' leftovers."""
        if not (self._gate_ran and self.tree):
            return []
        if not (edits := self.isolation.edits()):
            passed = (check for check in self.checks if check.result.status == "passed")
            self.inputs.executions.keep({check.gate["name"] for check in passed})
        elif formatters := [c.gate["name"] for c in self.checks if self._may_format(c)]:
            self.notes.append(
                f"{' or '.join(formatters)} may have reformatted them, as a commit's hooks would. "
                "If so, keep its changes and ask again."
            )
        self.notes += self.isolation.notes(listing=self._checked_writing and not edits)
        return edits

    def record_preparations(self, entry: Entry) -> None:
        """Record the leftovers and baselines, which stay valid even if the results do not."""
        if leftovers := sorted(self.isolation.leftovers):
            entry.add(events.ENGINE, events.LeftoversNoted(paths=leftovers))
        if entry.run.base_tree == self._base_tree:
            for baseline in self.inputs.baselines.values():
                entry.add(events.ENGINE, baseline)

    def record(self, entry: Entry) -> list[int]:
        """Adds the results to the journal, and returns their seqs."""
        self.record_preparations(entry)
        return [entry.add(events.ENGINE, self._event(check)).seq for check in self.checks]

    def record_requests(self, entry: Entry, actor: str, blocking: bool) -> None:
        unit = self.run.unit_apart
        for check in self.checks:
            if (request := check.result.request) and not check.early:
                asked = events.ApprovalRequested(
                    kind="gate",
                    step=check.place,
                    gate=check.gate["name"],
                    subject=request.subject,
                    title=mask(request.title + (f", in unit {unit}" if unit else "")),
                    lines=[mask(line) for line in request.lines],
                    adopts=dict(request.adopts),
                    blocking=blocking and observing.holds(self.run, check),
                    overrules=check.failed and not request.adopts,
                    unit=unit,
                )
                asked = with_quorum(entry.run, asked)
                if asked.by and self.tree and request.subject.endswith(self.tree):
                    git_tree = committed_tree(self.worktree, self._base_tree, self.tree)
                    asked.data = {**asked.data, "git_tree": git_tree}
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
            unit=self.run.unit_apart,
        )

    def _prepared(self, spec: GateSpec) -> Gate[Any]:
        """The gate, with the files made ready for its commands."""
        if _runs_commands(spec):
            self.isolation.before_command(spec["options"])
        return registry.build(spec)

    def _objector_to_hidden_work(self, due: Sequence[PlacedGate]) -> int | None:
        """Which of these gates fails because git ignores a file of the work, if there is one."""
        run = self.run
        writing = {place for place, _ in due if (mode := run.mode(place)) and can_write(mode)}
        self._checked_writing |= bool(writing)
        able = [
            index
            for index, (place, spec) in enumerate(due)
            if (place in writing or registry.can(spec, Seals)) and spec["name"] not in run.waivers
        ]
        if self._sought_hidden_work or not (able and run.workflow):
            return None
        self._sought_hidden_work = True
        index = min(able, key=lambda index: not registry.can(due[index][1], ChecksEdits))
        return index if self.isolation.hidden_work else None

    def _forget_passes(self, checks: Sequence[Check]) -> list[Check]:
        """Has these gates run again when next asked, unless a second run could do harm."""
        spent = [c for c in checks if c.key and not c.reused and self._can_repeat(c)]
        for check in spent:
            self._passes.pop(check.key or "", None)
        self.inputs.executions.forget([check.gate["name"] for check in spent])
        return spent

    def _can_repeat(self, check: Check) -> bool:
        """A command that a person approved, or that is about one moment, may be a deployment."""
        if not registry.can(check.gate, RunsAnyCommand):
            return True
        earlier = takewhile(lambda spec: spec != check.gate, self.run.gates(check.place))
        approved = any(registry.declared(spec).needs_person for spec in earlier)
        return not approved and registry.recheck_of(check.gate) != "never"

    def _job(self, early_from: str | None, placed: PlacedGate) -> side_by_side.Job | None:
        """What a gate will run, if that can be done before its turn."""
        place, spec = placed
        idle = side_by_side.Job(spec["name"], None, only_reads=True)
        if spec["name"] in self.run.waivers or not _runs_commands(spec):
            return idle
        try:
            gate, pinned = registry.build(spec), self.inputs.at(place, spec)
            if not (self.tree and isinstance(gate, ToolGate) and gate.shares_executions):
                return None
            context = self.inputs.context(early_from or place, pinned)
            if self._earlier_pass(self.inputs.reuse_key(pinned, gate, context)):
                return idle
            if not gate.options.applies(context):
                return idle
            self._prepared(spec)
            run = partial(self._run_ahead, gate, context)
            return side_by_side.Job(gate.name, run, gate.only_reads(context))
        except ModegateError:
            return None  # its check reports it

    def _run_ahead(self, gate: ToolGate[Any], context: Context) -> None:
        # In a stale environment, one command could install while another runs.
        if not any(stale.by_change for stale in gate.stale(context)):
            self.engine.progress(f"{gate.name}: running")
            gate.run_ahead(context)

    def _check(self, place: str, spec: GateSpec, message: str | None, stands_in: str) -> Check:
        name, began, key = spec["name"], time.monotonic(), None
        if waiver := self.run.waivers.get(name):
            who = waiver.actor.partition(":")[2]
            return Check(place, spec, Result("waived", f"Waived by {who}: {waiver.reason}"))
        if self.run.observed and registry.can(spec, Seals):
            return Check(place, spec, Result("passed", "an observed run has no seal"))
        if awaited := self._approval_before(place, spec):
            return Check(place, spec, Result("waiting", f"not run until {awaited} has passed"))
        if registry.can(spec, RunsAnyCommand) and (
            unrun := observing.withheld(self.run, place, spec, self.tree)
        ):
            return Check(place, spec, unrun)
        self._gate_ran = True
        try:
            gate, pinned = registry.build(spec), self.inputs.at(place, spec)
            context = self.inputs.context(stands_in, pinned, message)
            if gate.slow and self.tree and not gate.needs_person:
                key = self.inputs.reuse_key(pinned, gate, context)
                if earlier := self._earlier_pass(key):
                    return Check(place, spec, earlier, key=key, reused=True)
                self.engine.progress(f"{name}: running")
            result = self._prepared(spec).check(context)
            digest(dict(result.facts))  # facts that are not JSON fail here, as this gate's error
            passed = result.status == "passed"
            if passed and (runs := self.inputs.executions.earlier_runs(name)):
                summary = f"{result.summary} (as executed on these files in run {runs[0]})"
                result = replace(
                    result, summary=summary, facts={**result.facts, "executed_in": runs}
                )
            if (
                passed
                and gate.needs_person
                and owed.missing_consent(self.run, place, spec, self.tree)
            ):
                result = Result("error", "The gate needs a person, and passed without asking one.")
        except Exception as error:
            result = Result("error", cause_of(error))
        if key and result.status == "passed":
            self._passes[key] = result
        return Check(place, spec, result, time.monotonic() - began, key)

    def _approval_before(self, place: str, spec: GateSpec) -> str | None:
        """The gate that a command must wait for: one before it that lacks a person's consent."""
        if not registry.can(spec, RunsAnyCommand):
            return None
        unmet = (check for check in self.checks if check.place == place and not check.passed)
        for check in unmet:
            result = check.result
            rejected = result.request and result.request.subject in self.run.visits[place].replies
            if rejected or result.status == "waiting" or registry.declared(check.gate).needs_person:
                return check.gate["name"]
        return None

    def _naming_lacking_variables(self, check: Check) -> Check:
        unmet = check.result.status in ("failed", "error") and _runs_commands(check.gate)
        if not (unmet and self.tree and (lacking := self.inputs.variables.lacking)):
            return check
        advice = variables.advice(self.worktree.root, lacking, [check.summary, *check.details])
        return replace(
            check, result=replace(check.result, details=[*check.result.details, *advice])
        )

    def _may_format(self, check: Check) -> bool:
        if (
            check.reused
            or check.result.status == "waived"
            or not registry.can(check.gate, ToolGate)
        ):
            return False
        context = self.inputs.context(self.run.place, self.inputs.at(check.place, check.gate))
        options = check.gate["options"]
        return rewrites(context, options.get("run") or "", options.get("cwd", "."))

    def _tell_early(self, check: Check) -> None:
        if check.result.status in ("error", "waiting"):
            heading = f"In step {check.place}, {check.gate['name']} will hold the run"
            self.notes.append("\n  ".join([f"{heading}: {check.summary}", *check.details]))

    def _earlier_pass(self, key: str) -> Result | None:
        if event := self.run.passes.get(key):
            return Result("passed", event.summary, event.details, event.facts)
        return self._passes.get(key)


def _runs_commands(spec: GateSpec) -> bool:
    """The built-in kinds that do are the slow ones. Of an added kind, that is not known."""
    kind = registry.declared(spec)
    return kind.slow or not kind.__module__.startswith("orchestrator.")
