"""What only a person may do: start, set a mode, approve, reject, waive and abort (G5, G7)."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Literal

from orchestrator.engine import signed
from orchestrator.engine.calls.grants import request_to_grant
from orchestrator.engine.moves import commands, onward, signatures
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.moves.consent import end_if_rejected
from orchestrator.engine.moves.documents import with_documents
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.machine import intent_to_set
from orchestrator.engine.moves.organisation import require_waivable
from orchestrator.engine.moves.outcome import Outcome
from orchestrator.engine.moves.owed import gates_of
from orchestrator.engine.moves.starting import start
from orchestrator.engine.moves.transition import Asker
from orchestrator.engine.run import markers, recovery
from orchestrator.engine.run.closing import close, tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.members import Caller, person
from orchestrator.engine.run.move_table import PERSON
from orchestrator.engine.run.opening import Opening, already_open
from orchestrator.engine.run.pinned_gates import gate_names, gates_called
from orchestrator.engine.run.quorum import how_to_sign, what_each_runs
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import ABOUT_A_WAIVER, COMMAND_OF
from orchestrator.errors import BadInput, Refused, StoreDamaged, StoreError, StoreTooNew, Waiting
from orchestrator.gates import registry
from orchestrator.journal import events
from orchestrator.journal.masking import mask
from orchestrator.journal.snapshot import Snapshot
from orchestrator.journal.store import RunRow


def first_to_answer(
    requests: Sequence[events.ApprovalRequested],
) -> events.ApprovalRequested | None:
    """One answer grants one request (G5). Setting a gate's failure aside comes last."""
    pool = [request for request in requests if request.blocking] or requests
    if about_a_move := [request for request in pool if request.kind != "call"]:
        return min(about_a_move, key=lambda request: request.overrules)
    return pool[-1] if pool else None


class Person:
    """A person acting through one channel. With `caller`, from inside that agent's session."""

    def __init__(self, engine: Engine, channel: str, caller: Caller | None = None) -> None:
        self.engine, self.channel, self.caller = engine, channel, caller
        self.actor = person()

    def start(
        self,
        workflow: str,
        task: str = "",
        inputs: Mapping[str, Any] | None = None,
        base: str | None = None,
    ) -> tuple[Run, dict[str, str]]:
        """The new run, and the gates that cannot run in this project, with the reasons."""
        snapshot = self.engine.catalog().for_workflow(workflow)
        opening = self.prepare(snapshot, task, inputs=inputs, base=base)
        onward.begin(self.engine, start(opening), self.channel)
        return self.engine.ledger.load(opening.id), opening.obstacles

    def prepare(
        self,
        snapshot: Snapshot,
        task: str,
        id: str | None = None,
        *,
        inputs: Mapping[str, Any] | None = None,
        base: str | None = None,
    ) -> Opening:
        """Prepare a workflow's run, without opening it yet."""
        rows = self.engine.open_rows()
        if rows and rows[0].workflow:
            raise already_open(rows[0].id, rows[0].workflow)
        bare = self._bare_runs()
        return Opening(
            self.engine,
            snapshot,
            self.actor,
            self.channel,
            task=task,
            replaces=bare,
            id=id,
            inputs=inputs,
            base=base,
        )

    def set_mode(self, name: str) -> Outcome:
        """Set the mode. In a workflow the gates must pass first; a bare mode is simply replaced."""
        rows = self._rows()
        if rows and rows[0].workflow:
            run = self.engine.ledger.load(rows[0].id)
            intent = intent_to_set(run, PERSON, name)
            return onward.request(self.engine, run, intent, Asker(self.actor, self.channel))
        catalog = self.engine.catalog()
        name = catalog.resolve(name)
        owner = None if rows and rows[0].session is None else self.caller
        replaces = [row.id for row in rows] if self.caller else self._bare_runs()
        snapshot = catalog.for_mode(name)
        opening = Opening(
            self.engine,
            snapshot,
            self.actor,
            self.channel,
            mode=name,
            owner=owner,
            replaces=replaces,
        )
        start(opening)
        return Outcome(None)

    def mode_off(self) -> str:
        try:
            rows = self._rows()
            if rows and not rows[0].workflow:
                for run in [rows[0].id] if self.caller else self._bare_runs():
                    self._close(run, "finished", "Turned off.")
                return "No mode is active now."
            if not rows and not self._lost():
                return "No mode was active."
        except StoreError:
            pass  # aborting deals with a journal that cannot be used
        return self.abort(reason="Turned off.")

    def abort(self, run: str | None = None, reason: str = "") -> str:
        """Abort the run, whatever state the journal is in. Returns what was done."""
        try:
            try:
                if not run and not self._rows() and self._lost():
                    raise self.engine.store.damaged("an open run's record is missing")
                row = self.open_row(run)
                self._close(row.id, "aborted", reason)
            except StoreDamaged as error:
                return recovery.recover(self.engine, str(error), self.actor, self.channel)
        except StoreTooNew:
            raise
        except StoreError as error:
            return recovery.release(self.engine, error)
        return f"Aborted run {row.id}. Your files are as the agent left them."

    def questions(
        self, run_id: str | None = None, request: int | None = None, *, for_run: bool = False
    ) -> tuple[Run, list[events.ApprovalRequested]]:
        """What an approval or a rejection would answer now. Show these before answering them."""
        if for_run:
            run = self.engine.ledger.load(self.open_row(run_id).id)
            return run, [request_to_grant(self.engine.ledger, run, request)]
        run, requests = self._questions(run_id, request)
        run.require_not_paused()
        return run, with_documents(self.engine, run, requests)

    def _questions(
        self, run_id: str | None, request: int | None
    ) -> tuple[Run, list[events.ApprovalRequested]]:
        run = commands.refresh_request(
            self.engine, self.engine.ledger.load(self.open_row(run_id).id)
        )
        if request is not None:
            if request not in run.requests:
                raise Refused(f"Request {request} is not open. See `modegate status`.")
            return run, [run.requests[request]]
        if not run.awaited():
            run = self._raise_requests(run)
        if first := first_to_answer(list(run.requests.values())):
            return run, [first]
        raise Refused(f"Nothing in run {run.id} waits for a person. See `modegate status`.")

    def answer(
        self,
        run: Run,
        requests: Sequence[events.ApprovalRequested],
        granted: bool,
        reason: str = "",
        *,
        for_run: bool = False,
        key: str | None = None,
    ) -> None:
        """Answers exactly the requests that were shown, or none if any has changed since.

        With `key`, the answer is signed. A rejection needs no signature, as it grants nothing.
        """
        if key:
            if for_run:
                raise BadInput("A grant for the whole run is not signed. Leave out --sign.")
            for request in requests:
                given_answer = signed.sign(signed.question(run, request), granted, reason, key)
                signed.accept(self.engine, given_answer, self.channel)
            return
        if granted and (named := next((r for r in requests if r.by), None)):
            raise Refused(
                f"'{named.title}' takes only signed approvals, given in a terminal. "
                + how_to_sign(run, named)
            )
        answer = events.ApprovalGranted if granted else events.ApprovalRejected
        with self.engine.ledger.writing(run.id) as entry:
            if any(request.seq not in entry.run.requests for request in requests):
                raise Refused("That request was answered or replaced meanwhile. Look at it again.")
            for request in requests:
                kinds: dict[str, Any] = {"for_run": request.kinds} if for_run else {}
                given = answer(
                    request=request.seq,
                    title=request.title,
                    reason=mask(reason),
                    channel=self.channel,
                    **kinds,
                )
                entry.add(self.actor, given)
            if not granted:
                end_if_rejected(self.engine, entry, requests, self.actor, reason, self.channel)
        if entry.run.outcome:
            tidy(self.engine.home, run.id)

    def waive(
        self, gate: str, reason: str, run_id: str | None = None, key: str | None = None
    ) -> Run:
        """If waivers need signatures, this asks for them, and with `key` gives one."""
        if not reason.strip():
            raise BadInput("A waiver needs a reason, for the record. Give one with --reason.")
        run = commands.catch_up(self.engine, self.engine.ledger.load(self.open_row(run_id).id))
        with self.engine.ledger.writing(run.id) as entry:
            names = sorted(gate_names(entry.run))
            failed = [COMMAND_OF + gate] if gate in entry.run.flow.failures else []
            if not (waived := failed or gates_called(entry.run, gate)):
                hint = "".join(f" Did you mean '{n}'?" for n in get_close_matches(gate, names, n=1))
                raise BadInput(f"This run has no gate '{gate}'.{hint} It has: {', '.join(names)}.")
            require_waivable(entry.run, waived)
            if any(signatures.names_approvers(entry.run, name) for name in waived):
                raise Refused(
                    f"Gate {gate} names its approvers, so it cannot be waived. "
                    + what_each_runs(run)
                )
            if not signatures.quorum_for_waivers(run.snapshot["config"]):
                for name in waived:
                    waiver = events.GateWaived(gate=name, reason=mask(reason), channel=self.channel)
                    entry.add(self.actor, waiver)
                return entry.run
            request = self._ask_to_waive(entry, gate, waived, reason)
        run = entry.run
        if key and list(request.lines) != [mask(reason)]:
            raise Waiting(
                f"That waiver is asked for already, with another reason. Read it and sign with "
                f"`modegate approve {run.id} --request {request.seq} --sign KEY`."
            )
        if key:
            self.answer(run, [request], True, reason, key=key)
            run = self.engine.ledger.load(run.id)
        if request.seq in run.requests:
            raise Waiting(f"The {gate} gate is not waived yet. {how_to_sign(run, request)}")
        return run

    def _ask_to_waive(
        self, entry: Entry, gate: str, names: Sequence[str], reason: str
    ) -> events.ApprovalRequested:
        """A waiver that is asked for already keeps its reason, and the signatures that it has."""
        subject = ABOUT_A_WAIVER + ",".join(names)
        asked = events.ApprovalRequested(
            kind="waiver",
            step=entry.run.place,
            gate=None,
            subject=subject,
            title=f"Waive gate {gate}",
            lines=[mask(reason)],
            adopts={},
            blocking=False,
        )
        earlier = next((r for r in entry.run.requests.values() if r.subject == subject), None)
        return earlier or entry.add(self.actor, signatures.with_quorum(entry.run, asked))

    def _rows(self) -> list[RunRow]:
        if self.caller is None:
            return self.engine.open_rows()
        member = self.engine.member(self.caller)
        return [member.row] if member else []

    def open_row(self, run: str | None) -> RunRow:
        rows = [self.engine.store.find(run)] if run else self._rows()
        if not rows and (paused := self.engine.paused_rows()):
            raise Refused(
                f"Run {paused[0].id} is paused here. Put it back with `modegate resume`, or end it "
                f"with `modegate abort {paused[0].id}`."
            )
        if not rows:
            raise Refused("No run is open here. See past runs with `modegate runs`.")
        if rows[0].closed:
            raise Refused(f"Run {rows[0].id} is already {rows[0].state}. See `modegate show`.")
        return rows[0]

    def _bare_runs(self) -> list[str]:
        """This worktree's bare runs, its sessions' own included."""
        rows = [*self.engine.open_rows(), *self.engine.store.open_runs(str(self.engine.root))]
        return list(dict.fromkeys(row.id for row in rows if not row.workflow))

    def _lost(self) -> bool:
        return bool(markers.all_marked(self.engine.home)) and bool(recovery.lost_runs(self.engine))

    def _close(self, run: str, outcome: Literal["finished", "aborted"], reason: str) -> None:
        with self.engine.store.transaction():
            close(self.engine.store, run, outcome, self.actor, reason, self.channel)
        tidy(self.engine.home, run)

    def _raise_requests(self, run: Run) -> Run:
        """Run the quick gates to raise their requests, in case the agent has not run them yet."""
        run, followed = follow_base(self.engine, run, events.ENGINE)
        if not followed.ok:
            return run
        moved, gates = run.moved, GateRound(self.engine, run)
        due = (pair for place in run.open for pair in gates_of(run, place))
        gates.check((place, spec) for place, spec in due if not registry.declared(spec).slow)
        with self.engine.ledger.writing(run.id) as entry:
            if entry.run.moved == moved:
                gates.record_requests(entry, events.ENGINE, blocking=False)
        return entry.run
