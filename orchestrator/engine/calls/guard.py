"""Decides an agent's tool calls and records each decision before the host hears it (G1, G7, G8).

This is the hook's hot path. Whatever only some calls need is imported where it is used.
"""

from __future__ import annotations

import json
import os

from orchestrator.engine.run import markers
from orchestrator.engine.run.members import Caller, Member, find_or_join
from orchestrator.errors import BadInput, ModegateError
from orchestrator.journal import events
from orchestrator.journal.masking import mask_command
from orchestrator.journal.store import Store
from orchestrator.policy.decide import Decision, judge
from orchestrator.policy.effects import ON_PATHS, READ, SECRET, WRITE, lineage
from orchestrator.policy.paths import Places
from orchestrator.policy.rules import can_write
from orchestrator.policy.tools import INFRASTRUCTURE, Call, effects_of, is_known
from orchestrator.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from orchestrator.policy.snapshot import ModeSpec, Snapshot

__all__ = ["Caller", "Guard"]

_RECORDED_ARGUMENTS = ("command", "url", "operation", "name", "agent", "subagent_type")
_RECORDED_EFFECTS = 200
_TRACELESS = (READ, SECRET, "git.read", "network.egress")


class Guard:
    def __init__(self, home: str) -> None:
        self.home = home
        self.store = Store(home)

    def close(self) -> None:
        self.store.close(lazily=True)

    def member(self, caller: Caller) -> Member | None:
        """The caller's place in the run that governs it, if any does."""
        if not markers.may_be_governed(self.home, caller.session, caller.folders):
            return None
        return find_or_join(self.store, caller)

    def decide(
        self,
        caller: Caller,
        call: Call,
        *,
        can_ask: bool,
        batch: Callable[[], str | None] | None = None,
        pending_verdict: str = "deny",
    ) -> Decision:
        """Never raises: during a run, an error is a denial that gives its cause.

        `can_ask` says that the host will put an `ask` to the person. Otherwise the call waits for
        `modegate approve`, and gets `pending_verdict`. `batch` gives a marker that changes once the
        agent has been handed its last results.
        """
        try:
            while member := self.member(caller):
                decision, mode, places = self._judge(member, caller, call)
                with self.store.transaction():
                    row = self.store.run(member.row.id)
                    if not row or row.closed or row.position != member.row.position:
                        continue  # the run moved while the call was being read
                    data = _call_data(member, call, decision, mode)
                    if decision.verdict in ("warn", "ask"):
                        from orchestrator.engine.calls.asking import Question

                        question = Question(
                            self.store, member, caller, call, decision, data, places
                        )
                        question.settle(can_ask, batch, pending_verdict)
                    else:
                        self._record(member, caller, decision, data)
                    if decision.verdict != "deny" and mode:
                        self._note_author(member, caller, call, decision, mode, places)
                return decision
            return Decision("allow", "no-run", "No run is open.")
        except Exception as error:
            cause = str(error) if isinstance(error, ModegateError) else _crash(error)
            return Decision("deny", "error", f"Modegate could not check this call. {cause}")

    def confirm(self, caller: Caller, call_id: str) -> None:
        """The host ran a call. If we had asked about it, then the person allowed it."""
        member = self.member(caller)
        if member and self._has_since_move(member, events.CallAsked.TYPE, caller):
            from orchestrator.engine.calls.asking import confirm

            confirm(self.store, member, caller, call_id)

    def end_batch(self, caller: Caller) -> None:
        """The host has handed the agent the results of its calls, and so any warnings."""
        member = self.member(caller)
        if member and self._has_since_move(member, events.CallWarned.TYPE, caller):
            from orchestrator.engine.calls.asking import note_warnings_read

            note_warnings_read(self.store, member, caller)

    def guidance(self, caller: Caller) -> str:
        """The engaged layer for this caller, or nothing when no mode is active."""
        from orchestrator.engine.run.briefing import engaged_text
        from orchestrator.engine.run.ledger import Ledger

        member = self.member(caller)
        if not member or not member.mode:
            return ""
        run = Ledger(self.store).load(member.row.id)
        mode = acting_mode(run.snapshot["modes"][member.mode], caller)
        return engaged_text(
            run, member.step, mode, subagent=bool(caller.agent), driven=bool(member.bound)
        )

    def _rules(self, run: str, mode: str) -> Snapshot:
        """The part of the pinned snapshot that one mode's calls are judged by."""
        rows = self.store.execute("SELECT body FROM rules WHERE run = ? AND mode = ?", run, mode)
        if not rows:
            raise self.store.damaged(f"run {run} has no rules for {mode} mode")
        rules: Snapshot = json.loads(rows[0][0])
        return rules

    def _judge(
        self, member: Member, caller: Caller, call: Call
    ) -> tuple[Decision, ModeSpec | None, Places]:
        row, active = member.row, member.mode or ""
        rules = self._rules(row.id, active)
        places = Places(row.root, self.home, rules["config"], _twin(row.root, call.cwd))
        if not active:
            over = (
                f"Step {member.bound} is over, and this agent was started for it alone. Stop now."
            )
            idle = (
                Decision("deny", "step-over", over)
                if member.bound
                else Decision("allow", "no-mode")
            )
            return idle, None, places
        name = acting_mode(rules["modes"][active], caller)
        if name != active:
            rules = self._rules(row.id, name)
        mode = rules["modes"][name]
        try:
            effects = effects_of(call, places)
        except BadInput as error:
            return Decision("deny", "bad-input", str(error)), mode, places
        decision = judge(call, effects, mode, places, row.position["scope"])
        if decision.verdict == "deny":
            decision.reason += _way_forward(member, caller, decision)
        elif call.tool == "delegate":
            decision = _check_delegation(rules, name, active, call) or decision
        elif call.tool == "bash" and rules["config"]["sandbox"]:
            from orchestrator.engine.calls.confine import confine_call

            decision = confine_call(call, decision, mode, places)
        return decision, mode, places

    def _record(
        self, member: Member, caller: Caller, decision: Decision, data: dict[str, Any]
    ) -> None:
        if decision.verdict == "allow":
            self.store.append_raw(member.row.id, events.CallAllowed.TYPE, caller.actor, data)
        else:
            data = {**data, "reason": decision.reason}
            self.store.append_raw(member.row.id, events.CallDenied.TYPE, caller.actor, data)

    def _note_author(
        self,
        member: Member,
        caller: Caller,
        call: Call,
        decision: Decision,
        mode: ModeSpec,
        places: Places,
    ) -> None:
        """G5: whoever may write or execute in a writing mode is an author, as is its parent."""
        if call.tool in INFRASTRUCTURE or call.tool == "load_skill":
            return
        if call.tool == "delegate":
            # Hosts don't say whose child a nested subagent is, so its parent is noted beforehand.
            acts = bool(caller.agent)
        else:
            kinds = (lineage(effect.capability)[-1] for effect in decision.effects)
            acts = not is_known(call, places.config) or any(k not in _TRACELESS for k in kinds)
        if acts and (can_write(mode) or _writes_worktree(decision, places)):
            for actor in caller.lineage:
                if not self._has(member, events.AuthorNoted.TYPE, actor):
                    self.store.append_raw(
                        member.row.id, events.AuthorNoted.TYPE, actor, {"step": member.step}
                    )

    def _has_since_move(self, member: Member, type: str, caller: Caller) -> bool:
        return self._has(member, type, caller.actor, after=member.row.position["moved"])

    def _has(self, member: Member, type: str, actor: str, after: int = 0) -> bool:
        query = (
            "SELECT 1 FROM events INDEXED BY by_type WHERE type <> 'call.allowed' "
            "AND type = ? AND run = ? AND actor = ? AND seq > ? LIMIT 1"
        )
        return bool(self.store.execute(query, type, member.row.id, actor, after))


def acting_mode(active: ModeSpec, caller: Caller) -> str:
    """A subagent takes the mode that `delegates` grants its type, and otherwise inherits."""
    granted = active["delegates"].get(caller.agent_type or "") if caller.agent else None
    return granted or active["name"]


def _writes_worktree(decision: Decision, places: Places) -> bool:
    """A mode that looks read-only may still allow, by its name, a tool that writes."""
    targets = (effect.target for effect in decision.effects if effect.capability == WRITE)
    return any(target is None or places.relative(target) for target in targets)


def _check_delegation(rules: Snapshot, acting: str, active: str, call: Call) -> Decision | None:
    from orchestrator.guidance.mounts import unmounted_agent

    if acting != active:
        # Its own subagent would take the run's mode, which may allow more than this one's.
        reason = f"A subagent that was given {acting} mode cannot delegate. Do the work yourself."
        return Decision("deny", "nested-delegate", reason)
    agent = call.agent_type()
    if agent and unmounted_agent(rules, acting, agent):
        reason = (
            f"The agent '{agent}' belongs to another mode, and is not mounted in {acting} mode. "
            "Delegate to another agent, or move to a mode that has it."
        )
        return Decision("deny", "unmounted-agent", reason)
    return None


def _way_forward(member: Member, caller: Caller, decision: Decision) -> str:
    position = member.row.position
    if not decision.rule.endswith("block") and not decision.rule.startswith("block"):
        return ""  # a rule of every mode, whose reason says what to do
    if caller.agent or member.bound:
        return " Work within this mode, and say in your report what you could not do."
    if position["finishes"]:
        move = 'operation "clear" finishes the run'
    elif position["next"]:
        move = f'operation "set" asks to move on, to {" or ".join(position["next"])}'
    else:
        move = 'operation "current" says what is allowed; only the person may be able to lift this'
    return f" Work within this mode, or call the mode tool: {move}."


def _twin(root: str, cwd: str) -> str | None:
    """The other worktree of the run's repository that the caller is working in, if any."""
    if cwd == root:
        return None
    top = roots.worktrees_above(cwd)[-1]
    shared = roots.main_repository(root) or os.path.join(root, ".git")
    return top if top != root and roots.main_repository(top) == shared else None


def _call_data(
    member: Member, call: Call, decision: Decision, mode: ModeSpec | None
) -> dict[str, Any]:
    """What the record keeps of a call: enough to judge it again, and no file contents."""
    keys = () if call.tool == "apply_patch" else _RECORDED_ARGUMENTS
    effects = sorted(decision.rulings, key=lambda ruling: ruling.tier == "safe")
    return {
        "step": member.step,
        "mode": mode and mode["name"],
        "tool": call.tool,
        "native": call.native,
        "input": {key: mask_command(text) for key in keys if (text := call.text(key))},
        "cwd": call.cwd,
        "rule": decision.rule,
        "effects": [
            [e.capability, _recorded_target(e.capability, e.target), e.recursive]
            for e in (ruling.effect for ruling in effects[:_RECORDED_EFFECTS])
            if e
        ],
    }


def _recorded_target(capability: str, target: str | None) -> str | None:
    return target if target is None or capability in ON_PATHS else mask_command(target)


def _crash(error: Exception) -> str:
    return (
        f"Cause: {type(error).__name__}: {error}. If it happens again, tell the person: "
        "`modegate doctor` checks the set-up, and `modegate abort` ends the run."
    )
