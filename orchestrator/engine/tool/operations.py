"""What each operation of the mode tool does."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from orchestrator import log
from orchestrator.definitions.problems import DefinitionError, NotFound
from orchestrator.engine.calls.guard import acting_mode
from orchestrator.engine.moves import merging, onward, starting
from orchestrator.engine.moves.machine import intent_to_set
from orchestrator.engine.moves.outcome import Outcome
from orchestrator.engine.moves.refusals import MoveDenied
from orchestrator.engine.moves.transition import Asker, fire, record_denial
from orchestrator.engine.moves.verifying import verify
from orchestrator.engine.run import briefing
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.flow_notes import instructions, why_stopped
from orchestrator.engine.run.members import Caller, worktree_run
from orchestrator.engine.run.move_table import AGENT, CLEAR, START, WORKER, Intent, may_move
from orchestrator.engine.run.offers import way_on
from orchestrator.engine.run.opening import Opening, already_open, checked_inputs, new_id
from orchestrator.engine.run.progress import NO_MODE, origin_of
from orchestrator.engine.run.state import Run
from orchestrator.engine.tool import results
from orchestrator.engine.tool.results import Json
from orchestrator.engine.tool.showing import show_change
from orchestrator.engine.tool.submitting import submit
from orchestrator.errors import BadInput, ModegateError, Refused
from orchestrator.guidance import mounts
from orchestrator.guidance.compose import MAX_INSTRUCTIONS
from orchestrator.journal.masking import mask
from orchestrator.journal.snapshot import Snapshot

OPERATIONS = ("set", "clear", "list", "current", "start", "submit", "verify", "load", "diff")


def call_mode_tool(engine: Engine, caller: Caller, arguments: Mapping[str, Any]) -> Json:
    """Never raises. Arguments that it does not know are ignored, as some hosts add their own."""
    operation = arguments.get("operation")
    if operation not in OPERATIONS:
        return results.error(
            "invalid_operation", f'Give "operation" as one of: {", ".join(OPERATIONS)}.'
        )
    name = arguments.get("name")
    if operation in ("set", "start", "load") and not (isinstance(name, str) and name.strip()):
        return results.error("missing_name", f'Operation "{operation}" needs a "name". See "list".')
    try:
        call = _Call(engine, caller, arguments)
        handler: Callable[[], Json] = getattr(call, operation)
        with log.bound(run=call.run and call.run.id, step=call.member and call.member.step):
            return handler()
    except MoveDenied as denied:
        return results.error(denied.code, str(denied), **denied.extra)
    except ModegateError as error:
        return results.error("internal_error", str(error))
    except Exception as error:
        log.internal_error(error, operation=operation)
        cause = mask(f"{type(error).__name__}: {error}")
        return results.error("internal_error", f"Modegate failed ({cause}). Tell the person.")


class _Call:
    """One call. Each public method is an operation."""

    def __init__(self, engine: Engine, caller: Caller, arguments: Mapping[str, Any]) -> None:
        self.engine, self.caller, self.arguments = engine, caller, arguments
        name = arguments.get("name")
        self.name = name.strip() if isinstance(name, str) else ""
        self.member = engine.member(caller)
        self.run = engine.ledger.load(self.member.row.id) if self.member else None
        self.role = WORKER if caller.agent or (self.member and self.member.bound) else AGENT
        self.asker = Asker(caller.actor, caller.host)

    def list(self) -> Json:
        modes = self._snapshot()["modes"]
        listed = [
            {"name": name, "description": mode["description"], "source": mode["source"]}
            for name, mode in sorted(modes.items())
            if mode["advertised"]
        ]
        output: Json = {"active_mode": self._mode_name(), "modes": listed}
        if not (self.run and self.run.workflow):
            workflows = sorted(self.engine.catalog().workflows().items())
            output["workflows"] = [
                {"name": n, "description": w["description"]}
                | ({"inputs": w["inputs"]} if "inputs" in w else {})
                for n, w in workflows
            ]
        return results.success(output)

    def current(self) -> Json:
        run, name = self.run, self._mode_name()
        if run and run.is_between_steps and not name:
            notes = briefing.notes(run, run.place)
            return results.success(
                {"active_mode": None, "run": run.id, "notes": notes, "message": way_on(run)}
            )
        if not (run and self.member and name):
            return results.success({"active_mode": None, "message": "No mode is active."})
        mode, place = run.snapshot["modes"][name], self.member.step
        run = run.seen_by(self.caller.session)
        return results.success(
            {
                "active_mode": name,
                "description": mode["description"],
                **{f"{tier}_tools": entries for tier, entries in results.tiers(mode).items()},
                "default_action": results.default_action(mode),
                **self._whereabouts(run, place),
                "state": run.state,
                "task": run.task,
                "gates": [gate["name"] for gate in run.gates(place)],
                "next": way_on(run),
                "notes": briefing.notes(run, place),
                "plan": run.plan and run.plan.artifact,
                **({"instructions": text} if (text := instructions(run, place)) else {}),
            }
        )

    def set(self) -> Json:
        self._require_mover("transition_denied")
        run = self.run or self._open_bare(self.name)
        if self.run or run.place == NO_MODE:
            previous, moved = run.mode_name(), run.moved
            outcome = self._move(run, intent_to_set(run, self.role, self.name))
            if not outcome.ok:
                return self._refusal(run.id, moved, outcome, self.name)
            return self._arrived(run.id, previous, outcome)
        return self._activated(run.id, {})

    def clear(self) -> Json:
        self._require_mover("clear_denied")
        run = self.run
        if run is None:
            return results.success(
                {"status": "cleared", "previous_mode": None, "message": "No mode was on."}
            )
        previous, moved = run.mode_name(), run.moved
        outcome = self._move(run, Intent(CLEAR, self.role, run.place))
        if not outcome.ok:
            return self._refusal(run.id, moved, outcome)
        return self._arrived(run.id, previous, outcome)

    def start(self) -> Json:
        self._require_mover("transition_denied")
        engine, caller, run = self.engine, self.caller, self.run
        try:
            snapshot = self._pinned(lambda: engine.catalog().for_workflow(self.name))
            if (other := worktree_run(engine.store, str(engine.root))) and other.workflow:
                raise already_open(other.id, other.workflow)
            if run and run.workflow:
                raise already_open(run.id, run.workflow["name"])
            if run and not run.observed and snapshot["config"].get("observe"):
                raise Refused(
                    "The config now has `observe: true`, and this run is governed. Only a person "
                    "may put an observed run in its place, with `modegate start`."
                )
            task, run_id = str(self.arguments.get("task") or ""), new_id()
            inputs = self.arguments.get("inputs")
            checked_inputs(snapshot, inputs)  # before a bare mode's gates run, or a person is asked

            def opening() -> Opening:
                actor, host = caller.actor, caller.host
                return Opening(engine, snapshot, actor, host, task=task, id=run_id, inputs=inputs)

            first = _first_mode(snapshot)
            if run is None and first and _guards_entry(snapshot, first):
                run = self._open_bare(first)
            if run is None:
                starting.start(opening())
            else:
                outcome = self._move(
                    run, Intent(START, self.role, run.place, first, name=self.name), opening
                )
                if not outcome.ok:
                    return results.refusal(outcome, self.name)
        except MoveDenied:
            raise
        except (BadInput, Refused) as error:
            return results.error("transition_denied", str(error))
        engine.member(caller)  # which joins the caller to the run that it started
        outcome = onward.begin(engine, engine.ledger.load(run_id), caller.host)
        return self._arrived(run_id, None, outcome) if outcome.ok else results.refusal(outcome)

    def submit(self) -> Json:
        run, place = self._place("invalid_artifact")
        artifact = self.arguments.get("artifact")
        outcome = submit(self.engine, run, place, self.caller, self.name or None, artifact)
        if not outcome.ok:
            return results.refusal(outcome)
        advice = outcome.message if may_move(self.role) else "Finish your part, and end your turn."
        message = f"It is recorded. {advice}"
        return results.success({"status": "submitted", **outcome.extra, "message": message})

    def verify(self) -> Json:
        run, place = self._place("verification_failed")
        actor = self.caller.actor
        if unit := run.seen_by(self.caller.session).unit_apart:
            outcome = merging.try_unit(self.engine, run, place, unit, actor)
            if outcome.code == merging.UNIT_REFUSED:
                outcome = replace(outcome, code="verification_failed")
        else:
            outcome = verify(self.engine, run, place, actor, advance=may_move(self.role))
        if not outcome.ok:
            return results.refusal(outcome)
        return results.success(
            {"status": "passed", "message": outcome.text, **results.gate_results(outcome)}
        )

    def diff(self) -> Json:
        run, place = self._place("verification_failed")
        unit, mode = run.seen_by(self.caller.session).unit_apart, self._mode_name() or ""
        with merging.shown(self.engine, run, place, unit) if unit else nullcontext():
            return show_change(self.engine, run, mode, self.caller.actor, self.name)

    def load(self) -> Json:
        try:
            text = mounts.load(self._snapshot(), self._mode_name(), self.name)
        except Refused as error:
            return results.error("not_mounted", str(error))
        return results.success({"name": self.name, "content": text})

    def _snapshot(self) -> Snapshot:
        return self.run.snapshot if self.run else self.engine.catalog().for_mode(None)

    def _pinned(self, compile: Callable[[], Snapshot]) -> Snapshot:
        try:
            return compile()
        except NotFound as error:
            modes = self.engine.catalog().modes()
            available = sorted(name for name, mode in modes.items() if mode["advertised"])
            raise MoveDenied("mode_not_found", str(error), available_modes=available) from error
        except DefinitionError as error:
            raise MoveDenied("invalid_definition", f"{error}\nAsk the person to fix it.") from error

    def _mode_name(self) -> str | None:
        if not (self.run and self.member and self.member.mode):
            return None
        return acting_mode(self.run.snapshot["modes"][self.member.mode], self.caller)

    def _place(self, code: str) -> tuple[Run, str]:
        if (run := self.run) and run.is_between_steps:
            raise MoveDenied(code, why_stopped(run) or f"The run is between steps. {way_on(run)}")
        if not (self.run and self.member and self.member.mode):
            raise MoveDenied(code, 'No mode is active. Begin with operation "set" or "start".')
        return self.run, self.member.step

    def _require_mover(self, code: str) -> None:
        if may_move(self.role):
            return
        who = "The agent that delegated to you" if self.caller.agent else "The driver"
        denied = MoveDenied(code, f"{who} moves the run. Finish your part, and end your turn.")
        if self.run:
            record_denial(self.engine, self.run, self.name or None, denied, self.asker)
        raise denied

    def _open_bare(self, name: str) -> Run:
        """A mode with a gate_policy is entered by a transition, from a run with no mode yet."""
        caller = self.caller
        snapshot = self._pinned(lambda: self.engine.catalog().for_mode(name))
        mode = NO_MODE if _guards_entry(snapshot, name) else name
        opening = Opening(self.engine, snapshot, caller.actor, caller.host, mode=mode, owner=caller)
        return starting.start(opening)

    def _move(
        self, run: Run, intent: Intent, successor: Callable[[], Opening] | None = None
    ) -> Outcome:
        try:
            if intent.verb != START:
                return onward.request(self.engine, run, intent, self.asker)
            return fire(self.engine, run, intent, self.asker, successor)
        except Refused as error:  # another session closed the run first
            return Outcome("transition_denied", str(error))

    def _whereabouts(self, run: Run, place: str) -> Json:
        step = origin_of(place) if run.workflow else None
        where = {"run": run.id, "workflow": run.workflow and run.workflow["name"], "step": step}
        return where | ({"observed": True} if run.observed else {})

    def _arrived(self, run_id: str, previous: str | None, outcome: Outcome) -> Json:
        """A `set` finishes the run too, if every step that remained was skipped or a command."""
        run, more = self.engine.ledger.load(run_id), outcome.extra | results.gate_results(outcome)
        if run.outcome != "finished":
            return self._activated(run_id, more)
        ended = f"Run {run.id} is finished." if run.workflow else "No mode is active now."
        output = {"status": "cleared", "previous_mode": previous, "message": ended, "run": run.id}
        return results.success(output | more)

    def _refusal(self, run_id: str, moved: int, outcome: Outcome, name: str | None = None) -> Json:
        """If the run went to another step than was asked for, that step's guidance goes with it."""
        refusal, run = results.refusal(outcome, name), self.engine.ledger.load(run_id)
        if run.flow.is_used and run.moved != moved and run.place in run.open:
            now = self._activated(run_id, {})["output"]
            keys = ("mode", "step", "guidance", "instructions")
            refusal["output"] |= {key: now[key] for key in keys if key in now}
        return refusal

    def _activated(self, run_id: str, more: Json) -> Json:
        run = self.engine.ledger.load(run_id)
        mode = run.mode()
        if run.outcome or not mode:
            raise MoveDenied("transition_incomplete", "The run closed as the mode was entered.")
        tiers = results.tiers(mode)
        if len(text := instructions(run, run.place)) > MAX_INSTRUCTIONS:
            more = {**more, "instructions": text}
        return results.success(
            {
                "status": "activated",
                "mode": mode["name"],
                "description": mode["description"],
                "safe_tools": tiers.pop("safe"),
                "restricted_tools": {tier: entries for tier, entries in tiers.items() if entries},
                "default_action": results.default_action(mode),
                "note": "This mode applies from your next call. Follow its guidance.",
                **self._whereabouts(run, run.place),
                **more,
                "guidance": briefing.guidance(
                    run, run.place, mode["name"], subagent=False, driven=False
                ),
            }
        )


def _guards_entry(snapshot: Snapshot, mode: str) -> bool:
    policies = (snapshot["modes"][mode]["gate_policy"], snapshot["config"]["gate_policy"])
    return "warn" in policies or "confirm" in policies


def _first_mode(snapshot: Snapshot) -> str | None:
    workflow = snapshot["workflow"]
    assert workflow is not None
    return next(filter(None, (workflow["steps"][step]["mode"] for step in workflow["order"])), None)
