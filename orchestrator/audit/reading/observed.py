"""What observed runs would have denied, asked about or warned about, counted by rule."""

from collections import Counter
from typing import Any

from orchestrator.audit.reading.damaged import or_none
from orchestrator.journal import events
from orchestrator.journal.chain import Event

WOULD = {"deny": "denied", "ask": "asked about", "warn": "warned about"}


class WouldHaveStopped:
    def __init__(self) -> None:
        self._times: Counter[tuple[str, ...]] = Counter()

    def see(self, event: Event) -> list[tuple[str, str]]:
        """Returns each mode and rule that the event counts for. A damaged part counts as `None`."""
        if isinstance(event, events.CallObserved):
            what, parts = "call", [event.data]
        elif isinstance(event, events.MoveObserved):
            what, parts = "move", or_none(lambda: [dict(o) for o in event.objections]) or []
        else:
            return []
        mode = str(event.data.get("mode") or "none")
        keys = [(mode, str(part.get("rule")), str(part.get("would")), what) for part in parts]
        self._times.update(keys)
        return [(mode, rule) for _, rule, _, _ in keys]

    def rows(self) -> list[dict[str, Any]]:
        """The most frequent first."""
        return [
            {"mode": mode, "rule": rule, "would": would, "what": what, "times": times}
            for (mode, rule, would, what), times in self._times.most_common()
        ]
