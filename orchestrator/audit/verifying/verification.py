"""Whether a record is whole, allowed by its rules, and signed: `modegate verify`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from orchestrator.audit.text import seconds_between
from orchestrator.audit.verifying.checker import Checker
from orchestrator.audit.verifying.export_file import read_events
from orchestrator.audit.verifying.legality import Broken
from orchestrator.engine.run.ledger import position
from orchestrator.errors import BadInput, StoreDamaged
from orchestrator.journal import events, signing
from orchestrator.journal.chain import Event
from orchestrator.journal.home import state_home
from orchestrator.journal.records import ListedRun, LocalRecords, Records

ONLY_OBSERVED = "The project's rules were not enforced, and the run has no seal."
_MAX_KEY_BYTES = 1 << 16
_START_GAP = 5  # seconds; a run's row and its first event each read the clock, in one transaction


@dataclass
class Verification:
    """`events` is how many events passed.

    `signer` says whose key signed: `given`, `this machine`, `sender` or `unknown`.
    """

    ok: bool
    run: str | None
    state: str | None
    events: int
    head: str
    problem: str | None = None
    bad_event: int | None = None
    key: str | None = None
    signer: str | None = None
    notes: list[str] = field(default_factory=list)
    observed: bool = False  # its record may be whole, and still it proves nothing of the work

    @property
    def sentence(self) -> str:
        if self.problem:
            return self.problem
        whose = {"given": "the key that you gave", "this machine": "this machine's key"}
        whose["sender"] = "the key that was trusted when the run was unpacked here,"
        held = f"The chain of {self.events} events is whole, and every transition had its evidence."
        if self.observed:
            held = f"{ONLY_OBSERVED} The chain of {self.events} events is whole."
        if not self.key:
            return held
        return f"{held} Signed by {whose.get(self.signer or '', 'key')} {self.key[:12]}."

    def fail(self, problem: str, event: int | None = None) -> None:
        """Only the first problem is kept."""
        if self.ok:
            self.ok, self.problem, self.bad_event = False, problem, event


def key_in(file: Path) -> str:
    """The id of the public key in a PEM file."""
    try:
        with open(file, "rb") as stream:
            return signing.key_id(stream.read(_MAX_KEY_BYTES).decode("utf-8-sig", "replace"))
    except OSError as error:
        raise BadInput(f"The public key {file} cannot be read: {error.strerror}.") from error


def verify_file(file: Path, *, keys: Sequence[str] = (), allow_open: bool = False) -> Verification:
    checker = Checker()
    result = _verify(checker, read_events(file), keys)
    if result.state and not checker.closing and not allow_open:
        result.fail(
            f"The record stops after event {result.events}, without the signed closing event: it "
            "was cut off, or the run was still open. To accept an open run, add --open.",
            result.events + 1,
        )
    return result


def verify_run(records: Records, listed: ListedRun, *, keys: Sequence[str] = ()) -> Verification:
    checker = Checker()
    result = _verify(checker, records.events(listed.id), keys)
    if result.ok:
        try:
            _check_index(result, checker, records, listed)
        except StoreDamaged as error:
            result.fail(str(error))
    if isinstance(records, LocalRecords) and result.signer == "unknown":
        result.fail(
            f"It is signed by key {(result.key or '')[:12]}, which is not this machine's. "
            "If another machine finished the run, or the key has been replaced since, give that "
            "public key with --key.",
            result.events,
        )
    return result


def _verify(checker: Checker, record: Iterable[Event], keys: Sequence[str]) -> Verification:
    problem = None
    try:
        for event in record:
            checker.feed(event)
    except (Broken, StoreDamaged) as error:
        problem = str(error)
    run = checker.run
    state = run.state if run and not problem else None
    result = Verification(True, run.id if run else None, state, checker.seq, checker.head)
    result.observed = bool(run and run.observed)
    if problem or not run:
        result.fail(problem or "The record has no events.", checker.seq + 1)
    elif checker.closing:
        _check_signer(result, checker.closing, keys)
    else:
        result.notes.append("The run is open, so nothing is signed yet, and its end could be cut.")
    return result


def _check_signer(result: Verification, closing: events.RunClosed, given: Sequence[str]) -> None:
    # The field's presence decides, so that a forged `"unsigned": null` cannot pass as signed.
    if "unsigned" in closing.data:
        why = closing.unsigned
        result.fail(f"The chain holds, but the run was closed unsigned: {why}", closing.seq)
        return
    result.key = found = signing.key_id(closing.key)
    own = signing.public_key_path(state_home())
    if found in given:
        result.signer = "given"
    elif given:
        others = ", ".join(key[:12] for key in given)
        result.fail(f"It is signed by key {found[:12]}, and you gave {others}.", closing.seq)
    elif own.exists() and found == key_in(own):
        result.signer = "this machine"
    elif found == _sender_of(result.run or ""):
        result.signer = "sender"
    else:
        result.signer = "unknown"
        result.notes.append(
            "That key comes from the record itself, so anyone could have made both. "
            "To know who signed, give their public key with --key."
        )


def _sender_of(run: str) -> str | None:
    """The id comes from the record, which must not be able to name a key of its own by a path."""
    file = signing.sender_key_path(state_home(), run)
    return key_in(file) if run.isalnum() and os.path.isfile(file) else None


def _check_index(
    result: Verification, checker: Checker, records: Records, listed: ListedRun
) -> None:
    """Lists and the hook rely on the store's row for a run, so it must agree with the events."""
    run = checker.run
    assert run is not None
    if listed.seq > checker.seq:
        problem = f"The record stops after event {checker.seq}, and the store counts {listed.seq}."
        result.fail(problem, checker.seq + 1)
    pairs: dict[str, tuple[object, object]] = {
        "id": (listed.id, run.id),
        "number of events": (listed.seq, checker.seq),
        "head": (listed.head, checker.head),
        "state": (listed.state, run.state),
        "closing time": (listed.closed, checker.closing and checker.closing.time),
        "worktree": (listed.root, run.root),
        "workflow": (listed.workflow, run.started.workflow),
        "step": (listed.step or "", run.place),
    }
    times = listed.started, run.started.time
    if not _is_time(listed.started) or seconds_between(*sorted(times)) > _START_GAP:
        pairs["starting time"] = times
    if run.snapshot.get("modes"):  # a recovery run pins no modes, and is listed under its own title
        pairs["task"] = (listed.task.replace("\0", ""), str(run.title).replace("\0", ""))
    if not isinstance(records, LocalRecords) and listed.root != run.root:
        # A team's store is never updated, so it keeps the path that the run had at its first sync.
        notable = records.events(listed.id, routine=False)
        moves = (e for e in notable if isinstance(e, events.RunStarted | events.RunRelocated))
        if any(event.root == listed.root for event in moves):
            del pairs["worktree"]
    if isinstance(records, LocalRecords) and not run.outcome:
        row = records.store.run(listed.id)
        pairs["position"] = (row and row.position, position(run))
    for name, (indexed, recorded) in pairs.items():
        if indexed != recorded:
            result.fail(f"The store's index and the run's events disagree about its {name}.")


def _is_time(text: str) -> bool:
    try:
        return text.endswith("Z") and datetime.fromisoformat(text).tzinfo is not None
    except (TypeError, ValueError):
        return False
