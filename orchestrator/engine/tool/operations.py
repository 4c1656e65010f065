"""The `mode` tool: the agent's only way to move a run. Its results keep Amplifier's shapes."""

from collections.abc import Callable, Mapping
from typing import Any

from orchestrator.definitions.problems import DefinitionError, NotFound
from orchestrator.engine.calls.guard import acting_mode
from orchestrator.engine.moves import choosing
from orchestrator.engine.moves.choosing import Move, MoveDenied
from orchestrator.engine.moves.outcome import Outcome
from orchestrator.engine.moves.transition import fire, record_denial
from orchestrator.engine.moves.verifying import verify
from orchestrator.engine.run import briefing
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller, worktree_run
from orchestrator.engine.run.opening import Opening, already_open, new_id
from orchestrator.engine.run.state import NO_MODE, Run
from orchestrator.engine.tool.submitting import submit
from orchestrator.errors import BadInput, ModegateError, Refused
from orchestrator.guidance import mounts
from orchestrator.journal.masking import mask
from orchestrator.policy.snapshot import ModeSpec, Snapshot

Json = dict[str, Any]

OPERATIONS = ("set", "clear", "list", "current", "start", "submit", "verify", "load")


def call_mode_tool(engine: Engine, caller: Caller, arguments: Mapping[str, Any]) -> Json:
    """Never raises. Arguments that it does not know are ignored, as some hosts add their own."""
    operation = arguments.get("operation")
    if operation not in OPERATIONS:
        return _error("invalid_operation", f'Give "operation" as one of: {", ".join(OPERATIONS)}.')
    name = arguments.get("name")
    if operation in ("set", "start", "load") and not (isinstance(name, str) and name.strip()):
        return _error("missing_name", f'Operation "{operation}" needs a "name". See "list".')
    try:
        handler: Callable[[], Json] = getattr(_Call(engine, caller, arguments), operation)
        return handler()
    except MoveDenied as denied:
        return _error(denied.code, str(denied), **denied.extra)
    except ModegateError as error:
        return _error("internal_error", str(error))
    except Exception as error:
        cause = mask(f"{type(error).__name__}: {error}")
        return _error("internal_error", f"Modegate failed ({cause}). Tell the person.")


def _success(output: Json) -> Json:
    return {"success": True, "output": output, "error": None}


def _error(code: str, message: str, output: Json | None = None, **extra: Any) -> Json:
    error = {"code": code, "message": message, **extra}
    return {"success": False, "output": output or {}, "error": error}


def _gates(outcome: Outcome) -> Json:
    """Each gate's result. A failure's details are in the message, and are not said twice."""
    keys = ("step", "gate", "status", "summary")
    reports = [{key: check.report[key] for key in keys} for check in outcome.checks]
    return {"gates": reports} if reports else {}


def _refusal(outcome: Outcome, name: str | None = None) -> Json:
    gated = {"status": "denied", "user_instruction": outcome.message}
    gated |= {"denied_mode": name} if name else {}
    if outcome.code == "warned":
        return {"success": False, "output": gated, "error": None}
    output = _gates(outcome) | ({"status": "denied"} if outcome.code == "approval_required" else {})
    return _error(outcome.code or "", outcome.message, output, **outcome.extra)


def _tiers(mode: ModeSpec) -> dict[str, list[str]]:
    tiers: dict[str, list[str]] = {"safe": [], "warn": [], "confirm": [], "block": []}
    for rule in mode["rules"]:
        tiers[rule["tier"]].append(rule["name"] + (f"({rule['scope']})" if rule["scope"] else ""))
    return tiers


def _default_action(mode: ModeSpec) -> str:
    return "allow" if mode["default_action"] == "safe" else mode["default_action"]


class _Call:
    """One call. Each public method is an operation."""

    def __init__(self, engine: Engine, caller: Caller, arguments: Mapping[str, Any]) -> None:
        self.engine, self.caller, self.arguments = engine, caller, arguments
        name = arguments.get("name")
        self.name = name.strip() if isinstance(name, str) else ""
        self.member = engine.member(caller)
        self.run = engine.ledger.load(self.member.row.id) if self.member else None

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
                {"name": n, "description": w["description"]} for n, w in workflows
            ]
        return _success(output)

    def current(self) -> Json:
        run, name = self.run, self._mode_name()
        if not (run and self.member and name):
            return _success({"active_mode": None, "message": "No mode is active."})
        mode, place = run.snapshot["modes"][name], self.member.step
        return _success(
            {
                "active_mode": name,
                "description": mode["description"],
                **{f"{tier}_tools": entries for tier, entries in _tiers(mode).items()},
                "default_action": _default_action(mode),
                **self._whereabouts(run, place),
                "state": run.state,
                "task": run.task,
                "gates": [gate["name"] for gate in run.gates(place)],
                "next": choosing.options(run),
                "notes": briefing.notes(run, place),
                "plan": run.plan and run.plan.data["artifact"],
            }
        )

    def set(self) -> Json:
        self._require_mover("transition_denied")
        run = self.run or self._open_bare(self.name)
        if self.run or run.place == NO_MODE:
            outcome = self._move(run, lambda: self._move_named(run))
            if not outcome.ok:
                return _refusal(outcome, self.name)
            return self._activated(run.id, _gates(outcome))
        return self._activated(run.id, {})

    def clear(self) -> Json:
        self._require_mover("clear_denied")
        run = self.run
        if run is None:
            return _success(
                {"status": "cleared", "previous_mode": None, "message": "No mode was on."}
            )
        previous = run.mode_name()
        outcome = self._move(run, lambda: choosing.out(run))
        if not outcome.ok:
            return _refusal(outcome)
        ended = f"Run {run.id} is finished." if run.workflow else "No mode is active now."
        output = {"status": "cleared", "previous_mode": previous, "message": ended, "run": run.id}
        return _success(output | outcome.extra | _gates(outcome))

    def start(self) -> Json:
        self._require_mover("transition_denied")
        engine, caller, run = self.engine, self.caller, self.run
        try:
            snapshot = self._pinned(lambda: engine.catalog().for_workflow(self.name))
            if (other := worktree_run(engine.store, str(engine.root))) and other.workflow:
                raise already_open(other.id, other.workflow)
            if run and run.workflow:
                raise already_open(run.id, run.workflow["name"])
            task, run_id = str(self.arguments.get("task") or ""), new_id()

            def opening() -> Opening:
                return Opening(engine, snapshot, caller.actor, caller.host, task=task, id=run_id)

            if run is None and _guards_entry(snapshot, first := _first_mode(snapshot)):
                run = self._open_bare(first)
            if run is None:
                opening().open()
            elif not (outcome := self._move(run, lambda: _handover(run, snapshot), opening)).ok:
                return _refusal(outcome, self.name)
        except MoveDenied:
            raise
        except (BadInput, Refused) as error:
            return _error("transition_denied", str(error))
        engine.member(caller)  # which joins the caller to the run that it started
        return self._activated(run_id, {})

    def submit(self) -> Json:
        run, place = self._place("invalid_artifact")
        artifact = self.arguments.get("artifact")
        outcome = submit(self.engine, run, place, self.caller, self.name or None, artifact)
        if not outcome.ok:
            return _refusal(outcome)
        return _success(
            {"status": "submitted", **outcome.extra, "message": self._after_submit(run)}
        )

    def verify(self) -> Json:
        run, place = self._place("verification_failed")
        outcome = verify(self.engine, run, place, self.caller.actor, advance=self._may_move())
        if not outcome.ok:
            return _refusal(outcome)
        return _success({"status": "passed", "message": outcome.message, **_gates(outcome)})

    def load(self) -> Json:
        try:
            text = mounts.load(self._snapshot(), self._mode_name(), self.name)
        except Refused as error:
            return _error("not_mounted", str(error))
        return _success({"name": self.name, "content": text})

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
        if not (self.run and self.member and self.member.mode):
            raise MoveDenied(code, 'No mode is active. Begin with operation "set" or "start".')
        return self.run, self.member.step

    def _may_move(self) -> bool:
        return not (self.caller.agent or (self.member and self.member.bound))

    def _require_mover(self, code: str) -> None:
        if self._may_move():
            return
        who = "The agent that delegated to you" if self.caller.agent else "The driver"
        denied = MoveDenied(code, f"{who} moves the run. Finish your part, and end your turn.")
        if self.run:
            actor, host = self.caller.actor, self.caller.host
            record_denial(self.engine, self.run, self.name or None, denied, actor, host)
        raise denied

    def _open_bare(self, name: str) -> Run:
        """A mode with a gate_policy is entered by a transition, from a run with no mode yet."""
        caller = self.caller
        snapshot = self._pinned(lambda: self.engine.catalog().for_mode(name))
        mode = NO_MODE if _guards_entry(snapshot, name) else name
        opening = Opening(self.engine, snapshot, caller.actor, caller.host, mode=mode, owner=caller)
        return opening.open()

    def _move_named(self, run: Run) -> Move:
        try:
            return choosing.to(run, self.name)
        except MoveDenied as denied:
            # A workflow pins only the modes that it can reach. Another is out of bounds, not lost.
            unpinned = denied.code == "mode_not_found" and run.workflow
            if unpinned and self.name in self.engine.catalog().mode_files:
                choosing.require_edge(run, self.name)
                raise choosing.no_step(run, self.name) from None
            raise

    def _move(
        self, run: Run, choose: Callable[[], Move], successor: Callable[[], Opening] | None = None
    ) -> Outcome:
        caller = self.caller
        try:
            move = choose()
        except MoveDenied as denied:
            return record_denial(
                self.engine, run, self.name or None, denied, caller.actor, caller.host
            )
        try:
            return fire(self.engine, run, move, caller.lineage, caller.host, successor)
        except Refused as error:  # another session closed the run first
            return Outcome("transition_denied", str(error))

    def _whereabouts(self, run: Run, place: str) -> Json:
        step = place.partition("/")[0] if run.workflow else None
        return {"run": run.id, "workflow": run.workflow and run.workflow["name"], "step": step}

    def _activated(self, run_id: str, more: Json) -> Json:
        run = self.engine.ledger.load(run_id)
        mode = run.mode()
        if run.outcome or not mode:
            raise MoveDenied("transition_incomplete", "The run closed as the mode was entered.")
        tiers = _tiers(mode)
        return _success(
            {
                "status": "activated",
                "mode": mode["name"],
                "description": mode["description"],
                "safe_tools": tiers.pop("safe"),
                "restricted_tools": {tier: entries for tier, entries in tiers.items() if entries},
                "default_action": _default_action(mode),
                "note": "This mode applies from your next call. Follow its guidance.",
                **self._whereabouts(run, run.place),
                **more,
                "guidance": briefing.engaged_text(
                    run, run.place, mode["name"], subagent=False, driven=False
                ),
            }
        )

    def _after_submit(self, run: Run) -> str:
        if not self._may_move():
            return "It is recorded. Finish your part, and end your turn."
        artifact = self.arguments.get("artifact")
        changes = isinstance(artifact, dict) and artifact.get("verdict") == "request_changes"
        if changes and (back := choosing.ways_back(run)):
            return f'It is recorded. The author goes back with operation "set", name "{back[0]}".'
        return f"It is recorded. {choosing.options(run)}"


def _guards_entry(snapshot: Snapshot, mode: str) -> bool:
    policies = (snapshot["modes"][mode]["gate_policy"], snapshot["config"]["gate_policy"])
    return "warn" in policies or "confirm" in policies


def _first_mode(snapshot: Snapshot) -> str:
    workflow = snapshot["workflow"]
    assert workflow is not None
    return workflow["steps"][workflow["order"][0]]["mode"]


def _handover(run: Run, snapshot: Snapshot) -> Move:
    """Starting a workflow leaves a bare mode as `set` would, for the workflow's first mode."""
    first = _first_mode(snapshot)
    if run.in_detour:
        raise MoveDenied("transition_denied", f"This is a detour. {choosing.options(run)}")
    if first != run.mode_name():
        choosing.require_edge(run, first)
    return Move("leave", run.place, None, first)
