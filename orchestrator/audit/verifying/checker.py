"""Follows a record from its first event, and stops at the first that does not hold (G8)."""

import networkx as nx

from orchestrator.audit.verifying import legality
from orchestrator.audit.verifying.legality import Broken, require
from orchestrator.engine.moves import consent
from orchestrator.engine.moves.statement import PAYLOAD_TYPE
from orchestrator.engine.run import move_table
from orchestrator.engine.run.state import Run, is_person
from orchestrator.errors import ModegateError
from orchestrator.journal import events, signing
from orchestrator.journal.chain import FORMAT, GENESIS, Event
from orchestrator.policy.effects import WRITE
from orchestrator.policy.rules import can_write

# What reading data of the wrong shape raises. A record may come from anyone.
MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    StopIteration,
    TypeError,
    ValueError,
    nx.NetworkXException,
)


class Checker:
    """It holds the run's state and never its events, so a record of any length fits in memory."""

    def __init__(self) -> None:
        self.run: Run | None = None
        self.seq = 0  # of the last event that held
        self.head = GENESIS
        self.closing: events.RunClosed | None = None
        self._ended = False  # a finish or a leave has fired
        self._seals = False  # the last event was a move that signs the seal

    def feed(self, event: Event) -> None:
        """Raises `Broken`, with a whole sentence about event `seq + 1`."""
        expected = self.seq + 1
        if event.seq != expected:
            raise Broken(
                f"Event {expected} is missing or out of order: event {event.seq} is there."
            )
        try:
            require(event.hash == event.true_hash(), "it was changed, and no longer fits its hash")
            require(event.prev == self.head, "it does not follow from the event before it")
            self._apply(event)
        except Broken as error:
            raise Broken(f"Event {expected} ({event.type}): {error}.") from error
        except MALFORMED as error:
            cause = f"{type(error).__name__}: {error}"
            raise Broken(f"Event {expected} ({event.type}) is malformed ({cause}).") from error
        self.seq, self.head = event.seq, event.hash

    def _apply(self, event: Event) -> None:
        run = self.run
        if run is None:
            self.run = _begin(event)
            return
        require(not self.closing, "the run had closed")
        if isinstance(event, events.RunClosed):
            self._check_outcome(run, event)
            _check_signatures(run, event)
            self.closing = event
        elif isinstance(event, events.RunSealed):
            require(self._seals and not run.seal, "only a finish is sealed")
        else:
            require(not self._ended, "the run had ended")
        legality.check(run, event)
        run.apply(event)
        self._seals = False
        if isinstance(event, events.TransitionFired):
            row = move_table.row_of(run, event.kind, event.source)
            self._ended, self._seals = (
                row.target == move_table.CLOSED,
                move_table.SEAL in row.effects,
            )
        elif isinstance(event, events.CallAllowed) and event.actor not in run.authors:
            _note_writer(run, event)

    def _check_outcome(self, run: Run, event: events.RunClosed) -> None:
        outcome = event.outcome
        require(outcome in ("finished", "aborted", "failed"), f"'{outcome}' is not an outcome")
        if outcome == "aborted":
            require(is_person(event.actor), f"only a person may abort, and {event.actor} did")
        elif outcome == "failed":
            require(
                run.flow.stop or consent.fails_at_the_limit(run) or is_person(event.actor),
                "it says failed, but nothing had failed",
            )
        else:
            turned_off = not run.workflow and is_person(event.actor)
            require(self._ended or turned_off, "it says finished, but no transition finished it")


def _begin(event: Event) -> Run:
    if not isinstance(event, events.RunStarted):
        raise Broken(f"a record begins with {events.RunStarted.TYPE}")
    found = event.format
    require(found == FORMAT, f"it has format {found}, not {FORMAT}; upgrade Modegate to read it")
    require(isinstance(event.run, str), "its run's id is not text")
    run = Run(event)
    legality.check_start(run)
    return run


def _note_writer(run: Run, call: events.CallAllowed) -> None:
    """Whoever was allowed a write is an author, even if the event that says so was taken out."""
    mode = run.snapshot["modes"].get(call.mode or "")
    if mode and any(effect[0] == WRITE for effect in call.effects) and can_write(mode):
        run.authors.add(call.actor)


def _check_signatures(run: Run, closing: events.RunClosed) -> None:
    """That the key which the closing event names made them. Whose key it is comes later."""
    if closing.unsigned is not None:
        require(is_person(closing.actor), "only a person may close a run unsigned")
        return
    key = closing.key
    try:
        claim = signing.verify(closing.signature, signing.HEAD_TYPE, key)
        # A run that travelled after its seal was sealed by the machine that then packed it.
        packers = (each.key for each in run.arrivals if run.seal and each.seq > run.seal.seq)
        sealed = run.seal and signing.verify(run.seal.envelope, PAYLOAD_TYPE, next(packers, key))
    except ModegateError as error:
        raise Broken("its signature or the seal's was changed, or is by another key") from error
    same = claim == signing.head_claim(run.id, closing)
    require(same, "its signature is for another record, so events were changed or removed")
    if run.seal and sealed:
        require(sealed["predicate"]["journal"]["hash"] == run.seal.prev, "its seal is another's")
