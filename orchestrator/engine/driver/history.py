"""What a run's agents have done, read from its record, so that any driver can carry on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.store import Store


@dataclass
class Usage:
    """Totals over a run's agents. Tokens and cost stay None until a host reports some."""

    agents: int = 0
    tokens: dict[str, int] | None = None
    cost: float | None = None

    def add(self, exited: events.AgentExited) -> None:
        self.agents += 1
        if tokens := exited.tokens:
            self.tokens = {kind: n + (self.tokens or {}).get(kind, 0) for kind, n in tokens.items()}
        if exited.cost is not None:
            self.cost = (self.cost or 0) + exited.cost


@dataclass
class History:
    run: str
    seq: int = 0
    usage: Usage = field(default_factory=Usage)
    # The steps whose last agent succeeded, so their gates run next.
    delivered: set[str] = field(default_factory=set)
    unfinished: dict[str, events.AgentStarted] = field(default_factory=dict)  # agents, by session
    sent_back_by: dict[str, str] = field(default_factory=dict)
    asked: dict[int, Sequence[str]] = field(default_factory=dict)  # what each request showed
    failure: events.StepFailed | None = None  # of the last command, or of an expression since

    def catch_up(self, store: Store) -> list[Event]:
        """Returns the events that are new."""
        news = list(store.events(self.run, self.seq, routine=False))
        for event in news:
            self._apply(event)
            self.seq = event.seq
        return news

    def _apply(self, event: Event) -> None:
        match event:
            case events.AgentStarted():
                self.unfinished[event.session] = event
                self.delivered.discard(event.step)
            case events.AgentExited():
                del self.unfinished[event.session]
                self.usage.add(event)
                if event.problem is None:
                    self.delivered.add(event.step)
            case events.ApprovalRequested():
                self.asked[event.seq] = event.lines
            case events.StepFailed():
                self.failure = event
            case events.CommandEnded():
                self.failure = None
            case events.UnitFinished():
                self.delivered.discard(event.step)
            case events.TransitionFired():
                self._moved(event)

    def _moved(self, move: events.TransitionFired) -> None:
        source, target = move.source or "", move.target or ""
        self.sent_back_by.pop(source, None)
        if move.kind == "rework":
            self.delivered -= {source, *move.reopened}
            self.sent_back_by[target] = source
        elif move.kind == "reopen":
            # Only the review is stale. Later steps keep their work: doing it again would change
            # the code, and leave the new review stale too.
            self.delivered.discard(target)
        elif move.kind != "unskip":
            self.delivered -= set(move.reopened)  # for the next item or unit
