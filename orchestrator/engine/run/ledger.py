"""Keeps runs' states in step with the journal. Every event that changes state goes through here."""

from __future__ import annotations

from orchestrator.engine.run.briefing import position
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused
from orchestrator.journal import events
from orchestrator.journal.chain import canonical

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any

    from orchestrator.journal.chain import Event
    from orchestrator.journal.store import Store


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._last: Run | None = None

    def load(self, run_id: str) -> Run:
        """The run as it stands. Only the events since the last call are read."""
        run = self._last if self._last and self._last.id == run_id else None
        self._last = None
        for event in self.store.events(run_id, run.seq if run else 0, routine=False):
            if event.hash != event.true_hash():
                raise self.store.damaged(f"event {event.seq} of run {run_id} was changed")
            if run:
                run.apply(event)
            elif event.type == events.RunStarted.TYPE:
                run = Run(event)
        if run is None:
            raise self.store.damaged(f"run {run_id} has no first event")
        self._last = run
        return run

    def remember(self, run: Run) -> None:
        """Keep a state whose events are all known to be committed."""
        self._last = run

    def writing(self, run_id: str) -> Entry:
        """A transaction on an open run, brought up to date under the lock."""
        return Entry(self, run_id)


class Entry:
    def __init__(self, ledger: Ledger, run_id: str) -> None:
        self._ledger = ledger
        self._run_id = run_id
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
        except BaseException as error:
            self._transaction.__exit__(type(error))
            raise
        return self

    def add(self, type: str, actor: str, data: dict[str, Any], at: str | None = None) -> Event:
        event = self._ledger.store.append_raw(self.run.id, type, actor, data, at)
        self.run.apply(event)
        return event

    def request(self, actor: str, data: dict[str, Any]) -> Event:
        """Ask a person, unless they have this very question before them already."""
        same = (request for request in self.run.requests.values() if request.data == data)
        return next(same, None) or self.add(events.ApprovalRequested.TYPE, actor, data)

    def __exit__(
        self,
        failure: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        # Until the commit is known to have held, the state in memory may be ahead of the disk.
        self._ledger._last = None
        try:
            if failure is None:
                self._ledger.store.execute(
                    "UPDATE runs SET state = ?, position = ? WHERE id = ?",
                    *(self.run.state, canonical(position(self.run)), self.run.id),
                )
        except BaseException as problem:
            failure = type(problem)
            raise
        finally:
            self._transaction.__exit__(failure)
        if failure is None and self._transaction.outermost:
            self._ledger.remember(self.run)
