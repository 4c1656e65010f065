"""What a run's agents have done, read from its record, so that any driver can carry on."""

from dataclasses import dataclass, field
from typing import Any

from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.store import Store


@dataclass
class Usage:
    """Totals over a run's agents. Tokens and cost stay None until a host reports some."""

    agents: int = 0
    tokens: dict[str, int] | None = None
    cost: float | None = None

    def add(self, exited: dict[str, Any]) -> None:
        self.agents += 1
        if tokens := exited["tokens"]:
            self.tokens = {kind: n + (self.tokens or {}).get(kind, 0) for kind, n in tokens.items()}
        if exited["cost"] is not None:
            self.cost = (self.cost or 0) + exited["cost"]


@dataclass
class History:
    run: str
    seq: int = 0
    usage: Usage = field(default_factory=Usage)
    # The steps whose last agent ended well, so that it is the gates' turn.
    delivered: set[str] = field(default_factory=set)
    unfinished: dict[str, dict[str, Any]] = field(default_factory=dict)  # agents, by session
    sent_back_by: dict[str, str] = field(default_factory=dict)
    asked: dict[int, list[str]] = field(default_factory=dict)  # what each request showed

    def catch_up(self, store: Store) -> list[Event]:
        """Returns the events that are new."""
        news = list(store.events(self.run, self.seq, routine=False))
        for event in news:
            self._apply(event)
            self.seq = event.seq
        return news

    def _apply(self, event: Event) -> None:
        type, data = event.type, event.data
        if type == events.AgentStarted.TYPE:
            self.unfinished[data["session"]] = data
            self.delivered.discard(data["step"])
        elif type == events.AgentExited.TYPE:
            del self.unfinished[data["session"]]
            self.usage.add(data)
            if data["problem"] is None:
                self.delivered.add(data["step"])
        elif type == events.ApprovalRequested.TYPE:
            self.asked[event.seq] = data["lines"]
        elif type == events.UnitFinished.TYPE:
            self.delivered.discard(data["step"])
        elif type == events.TransitionFired.TYPE:
            self._moved(data)

    def _moved(self, data: dict[str, Any]) -> None:
        self.sent_back_by.pop(data["from"], None)
        if data["kind"] == "rework":
            self.delivered -= {data["from"], *data["reopened"]}
            self.sent_back_by[data["to"]] = data["from"]
        elif data["kind"] == "reopen":
            # Only the review is stale. Later steps keep their work: doing it again would change
            # the code, and leave the new review stale too.
            self.delivered.discard(data["to"])
