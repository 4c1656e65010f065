"""Keeps runs' states in step with the journal. Every event that changes state goes through here."""

from __future__ import annotations

from contextlib import suppress

from orchestrator.engine.run import relocation
from orchestrator.engine.run.offers import finishes, next_moves
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused, StoreError
from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

    from orchestrator.engine.run.notify.notices import Watch
    from orchestrator.journal.shapes import Position
    from orchestrator.journal.store import EventT, Store


def position(run: Run) -> Position:
    """What is stored beside a run, so that the hook need not read its events."""
    stored: Position = {
        "step": run.place,
        "mode": run.mode_name(),
        "open": {place: run.mode_name(place) for place in run.open},
        "scope": run.scope(run.place),
        "moved": run.moved,
        "next": next_moves(run),
        "finishes": finishes(run, run.place),
    }
    if run.is_between_steps:
        stored["between"] = True
    if run.observed:
        stored["observed"] = True
    if run.workflow and run.base.branch:
        stored["branch"] = run.base.branch
    if run.apart:
        files = {unit["id"]: unit["files"] for unit in run.units}
        stored["apart"] = {
            session: {"unit": unit, "root": agent.root or "", "scope": files.get(unit, [])}
            for session, agent in run.apart.items()
            if (unit := agent.unit)
        }
    return stored


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._last: Run | None = None

    def load(self, run_id: str) -> Run:
        """The run as it stands. Only the events since the last call are read."""
        if not self.store.in_transaction():
            with suppress(StoreError):  # a run can be read while the journal cannot be written
                relocation.follow(self.store, run_id)
        run = self._last if self._last and self._last.id == run_id else None
        self._last = None
        for event in self.store.events(run_id, run.seq if run else 0, routine=False):
            if event.hash != event.true_hash():
                raise self.store.damaged(f"event {event.seq} of run {run_id} was changed")
            if run:
                run.apply(event)
            elif isinstance(event, events.RunStarted):
                run = Run(event)
        if run is None:
            raise self.store.damaged(f"run {run_id} has no first event")
        self._last = run
        return run

    def writing(self, run_id: str, *, while_paused: bool = False) -> Entry:
        return Entry(self, run_id, while_paused)


class Entry:
    """A transaction on an open run. Its `run` is brought up to date under the lock."""

    def __init__(self, ledger: Ledger, run_id: str, while_paused: bool) -> None:
        self._ledger = ledger
        self._while_paused = while_paused
        self._run_id = run_id
        self._watch: Watch | None = None
        self._transaction = ledger.store.transaction()

    def __enter__(self) -> Entry:
        self._transaction.__enter__()
        try:
            self.run = self._ledger.load(self._run_id)
            if self.run.outcome:
                raise Refused(
                    f"Run {self.run.id} is already {self.run.outcome}. "
                    "See what is open with `modegate status`."
                )
            if not self._while_paused:
                self.run.require_not_paused()
            if "notify" in self.run.snapshot["config"]:
                from orchestrator.engine.run.notify.notices import Watch

                self._watch = Watch(self.run)
        except BaseException as error:
            self._transaction.__exit__(type(error))
            raise
        return self

    def add(self, actor: str, draft: EventT) -> EventT:
        event = self._ledger.store.append(self.run.id, actor, draft)
        self.run.apply(event)
        return event

    def request(self, actor: str, draft: events.ApprovalRequested) -> None:
        """Asks a person, unless this very question is open already."""
        if all(request.data != draft.data for request in self.run.requests.values()):
            self.add(actor, draft)

    def __exit__(
        self,
        failure: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        # Until the commit succeeds, the state in memory may be ahead of the state on disk.
        self._ledger._last = None
        try:
            if failure is None:
                self._ledger.store.save_position(self.run.id, self.run.state, position(self.run))
                if self._watch:
                    self._watch.tell_after_commit(self._ledger.store, self.run)
        except BaseException as problem:
            failure = type(problem)
            raise
        finally:
            self._transaction.__exit__(failure)
        if failure is None and self._transaction.outermost:
            self._ledger._last = self.run
