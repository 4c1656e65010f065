"""Calls in the `warn` and `confirm` tiers, whose answer depends on what the run has seen."""

from __future__ import annotations

import os

from orchestrator.engine.run.ledger import Ledger
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.policy.decide import describe
from orchestrator.policy.effects import WRITE
from orchestrator.policy.rules import DEFAULT
from orchestrator.policy.tools import WRITERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from orchestrator.engine.run.ledger import Entry
    from orchestrator.engine.run.members import Caller, Member
    from orchestrator.journal.store import Store
    from orchestrator.policy.decide import Decision
    from orchestrator.policy.paths import Places
    from orchestrator.policy.tools import Call


class Question:
    """One such call. Settling it records it, and leaves the final verdict in its decision."""

    def __init__(
        self,
        store: Store,
        member: Member,
        caller: Caller,
        call: Call,
        decision: Decision,
        data: dict[str, Any],
        places: Places,
    ) -> None:
        self.store = store
        self.member = member
        self.caller = caller
        self.call = call
        self.decision = decision
        self.data = data
        self.places = places

    def settle(
        self, can_ask: bool, batch: Callable[[], str | None] | None, pending_verdict: str
    ) -> None:
        with Ledger(self.store).writing(self.member.row.id) as entry:
            if self.decision.verdict == "warn":
                self._warn(entry, batch() if batch else None)
            else:
                self._ask(entry, can_ask, pending_verdict)

    def _conclude(self, entry: Entry, type: str, verdict: str, **more: object) -> None:
        self.decision.verdict = verdict
        reason = {} if verdict == "allow" else {"reason": self.decision.reason}
        entry.add(type, self.caller.actor, {**self.data, **reason, **more})

    def _warn(self, entry: Entry, batch: str | None) -> None:
        """A call sent beside the warned one was sent unread, so it is warned too."""
        given = entry.run.warnings.get(self.caller.actor, {})

        def was_read(rule: str) -> bool:
            if rule not in given:
                return False
            warning = given[rule]
            return warning is None or (batch is not None and batch != warning.data["batch"])

        rules = {
            f"{ruling.rule} {self.call.tool}" if ruling.rule.startswith(DEFAULT) else ruling.rule
            for ruling in self.decision.rulings
            if ruling.tier == "warn"
        }
        if unread := sorted(rule for rule in rules if not was_read(rule)):
            self._conclude(entry, events.CallWarned.TYPE, "deny", warnings=unread, batch=batch)
        else:
            self.decision.reason = "The agent has read this mode's warning."
            self._conclude(entry, events.CallAllowed.TYPE, "allow")

    def _ask(self, entry: Entry, can_ask: bool, pending_verdict: str) -> None:
        request = self._request(blocking=not can_ask)
        reply = entry.run.visits[self.member.step].replies.get(request["subject"])
        if reply and reply.type == events.ApprovalGranted.TYPE:
            self.decision.reason = "A person approved this call, for one use."
            entry.add(events.CallConfirmed.TYPE, reply.actor, _used(request, reply.data["channel"]))
            self._conclude(entry, events.CallAllowed.TYPE, "allow")
        elif reply:
            why = reply.data["reason"] or "no reason was given"
            self.decision.reason = f"A person rejected this call: {why}. Find another way."
            self._conclude(entry, events.CallDenied.TYPE, "deny")
            entry.request(self.caller.actor, {**request, "blocking": False})
        elif can_ask:
            self._conclude(entry, events.CallAsked.TYPE, "ask")
            entry.request(self.caller.actor, request)
        else:
            self.decision.reason += (
                " It did not run. Ask the person to run `modegate approve`, "
                "then make exactly the same call again."
            )
            self._conclude(entry, events.CallPending.TYPE, pending_verdict)
            entry.request(self.caller.actor, request)

    def _request(self, blocking: bool) -> dict[str, Any]:
        call, places = self.call, self.places
        asked = [r.effect for r in self.decision.rulings if r.tier == "confirm" and r.effect]
        written = (
            places.relative(effect.target)
            for effect in self.decision.effects
            if effect.capability == WRITE and effect.target and not effect.target.endswith(os.sep)
        )
        # A model words a call's description anew each time, and it changes nothing that runs.
        exact = {key: repr(value) for key, value in call.input.items() if key != "description"}
        if self.member.bound and call.tool in WRITERS:
            # The driver's next agent makes the call, and cannot know this one's text. The person
            # is shown only the paths in any case.
            exact = {"paths": repr(sorted(str(effect.target) for effect in self.decision.effects))}
        return {
            "kind": "call",
            "step": self.member.step,
            "gate": None,
            "subject": "call:" + digest([call.tool, call.cwd, exact]),
            "title": f"Allow one {call.native} call",
            "lines": [
                *(f"{key}: {value}" for key, value in self.data["input"].items()),
                *(describe(effect, places) for effect in asked[:50]),
            ],
            "adopts": {},
            "blocking": blocking,
            "call_id": None if blocking else call.id,
            "paths": [path for path in written if path],
        }


def confirm(store: Store, member: Member, caller: Caller, call_id: str) -> None:
    with Ledger(store).writing(member.row.id) as entry:
        for request in list(entry.run.requests.values()):
            if request.actor == caller.actor and request.data.get("call_id") == call_id:
                entry.add(events.CallConfirmed.TYPE, person(), _used(request.data, caller.host))


def note_warnings_read(store: Store, member: Member, caller: Caller) -> None:
    with Ledger(store).writing(member.row.id) as entry:
        if any(entry.run.warnings.get(caller.actor, {}).values()):
            entry.add(events.WarningsRead.TYPE, caller.actor, {})


def person() -> str:
    """The actor for whoever is logged in. It is a label, and not proof of identity."""
    import getpass

    try:
        return f"person:{getpass.getuser()}"
    except (KeyError, OSError):
        return "person:unknown"


def _used(request: dict[str, Any], channel: str) -> dict[str, Any]:
    return {key: request[key] for key in ("step", "subject", "paths")} | {"channel": channel}
