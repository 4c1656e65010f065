"""Calls in the `warn` tier, which pass once the agent has read the warning."""

from __future__ import annotations

from orchestrator.journal import events, lookups
from orchestrator.policy.rules import DEFAULT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.engine.calls.judged import JudgedCall
    from orchestrator.engine.run.members import Caller
    from orchestrator.journal.store import RunRow, Store

_RECENT = 64  # an older warning is given again


def settle_warning(store: Store, judged: JudgedCall, batch: str | None) -> None:
    """Denies a call until the agent has read its warning.

    A call in the same batch as the warned one was sent before the warning was read.
    """
    decision, actor, row = judged.decision, judged.caller.actor, judged.member.row
    rules = {
        f"{ruling.rule} {judged.call.tool}" if ruling.rule.startswith(DEFAULT) else ruling.rule
        for ruling in decision.rulings
        if ruling.tier == "warn"
    }
    read_until = _last_read(store, row, actor)
    read = {
        rule
        for warned in lookups.latest(store, row.id, events.CallWarned, actor, _RECENT)
        if warned.seq > row.position["moved"]
        and (warned.seq < read_until or batch not in (None, warned.batch))
        for rule in warned.warnings
    }
    if unread := sorted(rules - read):
        decision.verdict = "deny"
        store.append(
            row.id, actor, events.CallWarned(**judged.fields(), warnings=unread, batch=batch)
        )
    else:
        judged.allow(store, "The agent has read this mode's warning.")


def note_warnings_read(store: Store, row: RunRow, caller: Caller) -> None:
    warned = lookups.latest(store, row.id, events.CallWarned, caller.actor, 1)
    if warned and warned[0].seq > max(row.position["moved"], _last_read(store, row, caller.actor)):
        with store.transaction():
            store.append(row.id, caller.actor, events.WarningsRead())


def _last_read(store: Store, row: RunRow, actor: str) -> int:
    return sum(event.seq for event in lookups.latest(store, row.id, events.WarningsRead, actor, 1))
