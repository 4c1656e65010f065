"""What a run's agents have done, read from its record, so that any driver can carry on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.store import Store


@dataclass
class History:
    run: str
    seq: int = 0
    # The steps whose last agent succeeded, so their gates run next.
    delivered: set[str] = field(default_factory=set)
    built: set[tuple[str, str | None]] = field(default_factory=set)  # the same, by step and unit
    just_merged: set[str] = field(default_factory=set)  # the steps whose last work was a merge
    in_place: dict[str, str | None] = field(default_factory=dict)  # the last such agent's unit
    sessions: dict[tuple[str, str | None], str] = field(default_factory=dict)  # each unit's last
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
                self.sessions[event.step, event.unit] = event.session
                self.built.discard((event.step, event.unit))
                self.delivered.discard(event.step)
                self.just_merged.discard(event.step)
                if not event.root:
                    self.in_place[event.step] = event.unit
            case events.AgentExited():
                started = self.unfinished.pop(event.session)
                if event.problem is None and started.root:
                    self.built.add((event.step, event.unit))
                elif event.problem is None:
                    self.delivered.add(event.step)
            case events.ApprovalRequested():
                self.asked[event.seq] = event.lines
            case events.StepFailed():
                self.failure = event
            case events.CommandEnded():
                self.failure = None
            case events.UnitFinished():
                self.built.discard((event.step, event.unit))
                self.in_place.pop(event.step, None)
                if event.merged:
                    self.just_merged.add(event.step)
                self.delivered.discard(event.step)
            case events.TransitionFired():
                self._moved(event)

    def _moved(self, move: events.TransitionFired) -> None:
        source, target = move.source or "", move.target or ""
        self.sent_back_by.pop(source, None)
        self.in_place.pop(source, None)
        self.just_merged -= {source, *move.reopened}
        self.built = {each for each in self.built if each[0] not in (source, *move.reopened)}
        if move.kind == "rework":
            self.delivered -= {source, *move.reopened}
            self.sent_back_by[target] = source
        elif move.kind == "reopen":
            # Only the review is stale. Later steps keep their work: doing it again would change
            # the code, and leave the new review stale too.
            self.delivered.discard(target)
        elif move.kind != "unskip":
            self.delivered -= set(move.reopened)  # for the next item or unit
