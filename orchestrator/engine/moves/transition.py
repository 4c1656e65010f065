"""The one path that fires transitions (G3): gates first, outside the lock, then a single commit."""

from collections.abc import Callable, Sequence
from typing import Any

from orchestrator.definitions.artifacts import Plan
from orchestrator.engine.moves import choosing, consent, sealing
from orchestrator.engine.moves.choosing import GATED, Move, MoveDenied
from orchestrator.engine.moves.gates import Check, Examination, recheck_of
from orchestrator.engine.moves.machine import OFF, machine_for
from orchestrator.engine.moves.outcome import Outcome, failure_text, waiting_text
from orchestrator.engine.moves.verifying import basis, edited_text, finish_unit, overtaken
from orchestrator.engine.run.closing import close, tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.opening import Opening, all_gates
from orchestrator.engine.run.state import Run, is_person
from orchestrator.journal import events
from orchestrator.log import debug as log
from orchestrator.policy.rules import can_write


def fire(
    engine: Engine,
    run: Run,
    move: Move,
    actors: Sequence[str],
    channel: str,
    successor: Callable[[], Opening] | None = None,
) -> Outcome:
    """Try a move. `actors` is the asker, after its parent if it has one.

    `successor` prepares the workflow that takes over, in the same commit, from a bare mode.
    """
    source = move.source or ""
    unit = run.active_unit(source)
    if (
        move.kind in GATED
        and source in run.steps
        and unit is not None
        and unit + 1 < len(run.units)
    ):
        outcome = finish_unit(engine, run, source, actors[-1])
        return Outcome(outcome.code or "step_not_ready", outcome.message, outcome.checks)
    attempt = _Attempt(engine, run, move, actors, channel, successor)
    try:
        if not machine_for(run).fire(move, attempt):
            attempt.refuse()
    except MoveDenied as denied:
        return Outcome(denied.code, str(denied))
    log("move tried", run=run.id, kind=move.kind, to=move.target, code=attempt.outcome.code)
    return attempt.outcome


def record_denial(
    engine: Engine, run: Run, name: str | None, denied: MoveDenied, actor: str, channel: str
) -> Outcome:
    """A move that the edges refuse is on the record too."""
    outcome = Outcome(denied.code, str(denied), extra=denied.extra)
    with engine.ledger.writing(run.id) as entry:
        _add_refusal(entry, run.place, name and name[:200], outcome, actor, channel)
    return outcome


def _add_refusal(
    entry: Entry, place: str | None, to: str | None, outcome: Outcome, actor: str, channel: str
) -> None:
    data = {"step": place, "to": to, "code": outcome.code, "message": outcome.message}
    entry.add(events.TransitionRefused.TYPE, actor, {**data, "channel": channel})


class _Attempt:
    """One try at one move. The state machine calls `proved`, and `commit` if that holds."""

    def __init__(
        self,
        engine: Engine,
        run: Run,
        move: Move,
        actors: Sequence[str],
        channel: str,
        successor: Callable[[], Opening] | None,
    ) -> None:
        self.engine, self.run, self.move = engine, run, move
        self.actors, self.actor, self.channel = actors, actors[-1], channel
        self.successor = successor
        self.state = OFF
        self.outcome = Outcome(None)
        self.basis = basis(run, move.source)
        self.examination = Examination(engine, run)
        self.consent: consent.Consent | None = None
        self.rejection: str | None = None
        self.reopening: Move | None = None

    def proved(self) -> bool:
        self._look_for_consent()
        if self.consent and (self.consent.code != "approval_required" or self.rejection):
            self.outcome = self._without_consent(self.consent)
            return False
        checks = self._run_gates()
        clear = all(check.passed for check in checks) and not self.consent
        if clear:
            self._take_baselines()
        if edits := self.examination.edits():
            self.examination.checks = []  # they are of no one tree
            self.outcome = Outcome("verification_failed", edited_text(edits))
        elif any(check.failed for check in checks):
            self.outcome = Outcome("verification_failed", self._failure(checks), checks)
        elif not clear:
            titles = [c.result.request.title for c in checks if c.result.request and not c.passed]
            titles += [self.consent.title] if self.consent else []
            why = f"{self.consent.why} " if self.consent else ""
            self.outcome = Outcome("approval_required", why + waiting_text(titles), checks)
        return self.outcome.ok

    def commit(self) -> None:
        engine, move = self.engine, self.move
        opening = self.successor() if self.successor else None
        closes = move.kind in ("finish", "leave")
        try:
            with engine.store.transaction():
                with engine.ledger.writing(self.run.id) as entry:
                    self._write(entry, closes)
                if opening:
                    opening.commit()
        except BaseException:
            if opening:
                opening.discard()
            raise
        engine.ledger.remember(entry.run)
        extra = sealing.write_file(entry.run) if entry.run.seal else {}
        if closes:
            tidy(engine.home, self.run.id)
        if opening:
            opening.settle()
        self.outcome = Outcome(None, checks=self.examination.checks, extra=extra)

    def refuse(self) -> None:
        move, outcome = self.move, self.outcome
        with self.engine.ledger.writing(self.run.id) as entry:
            self._require_unmoved(entry)
            self.examination.record(entry)
            _add_refusal(entry, move.source, move.target, outcome, self.actor, self.channel)
            blocking = outcome.code != "verification_failed" and not self.rejection
            self.examination.record_requests(entry, self.actor, blocking)
            if self.consent and outcome.code not in ("verification_failed", "warned"):
                entry.request(self.actor, self._request(self.consent, blocking))
            if self.reopening:
                entry.add(
                    events.TransitionFired.TYPE, events.ENGINE, self._data(self.reopening, [])
                )

    def _write(self, entry: Entry, closes: bool) -> None:
        self._require_unmoved(entry)
        self._note_unseen_author(entry)
        evidence = self.examination.record(entry)
        entry.add(events.TransitionFired.TYPE, self.actor, self._data(self.move, evidence))
        if self.move.kind == "finish":
            sealing.seal(self.engine, entry, self.examination)
        if closes:
            store = self.engine.store
            entry.run.apply(close(store, self.run.id, "finished", self.actor, "", self.channel))

    def _require_unmoved(self, entry: Entry) -> None:
        """Of two that race for one transition, exactly one wins."""
        entering = self.move.target if self.move.kind == "enter" else None
        if basis(entry.run, self.move.source) != self.basis or entering in entry.run.open:
            raise overtaken(entry.run)

    def _subject(self) -> str:
        return f"move:{self.move.kind}:{self.move.target or self.move.mode}"

    def _look_for_consent(self) -> None:
        self.consent = None if is_person(self.actor) else consent.needed(self.run, self.move)
        visit = self.run.visits.get(self.move.source or "")
        reply = visit.replies.get(self._subject()) if visit and self.consent else None
        if reply and reply.type == events.ApprovalGranted.TYPE:
            self.consent = None
        elif reply:
            self.rejection = reply.data["reason"] or "no reason was given"

    def _without_consent(self, needed: consent.Consent) -> Outcome:
        if needed.code == "warned":
            advice = "Tell the person what you mean to do, then make this request again."
            return Outcome("warned", f"{needed.why} {advice}")
        if self.rejection:
            code = "transition_denied" if needed.code == "approval_required" else needed.code
            return Outcome(code, f"A person rejected '{needed.title}': {self.rejection}")
        return Outcome(needed.code, f"{needed.why} {waiting_text([needed.title])}")

    def _request(self, needed: consent.Consent, blocking: bool) -> dict[str, Any]:
        return {
            "kind": "move",
            "step": self.move.source,
            "gate": None,
            "subject": self._subject(),
            "title": needed.title,
            "lines": [needed.why],
            "adopts": {},
            "blocking": blocking,
        }

    def _run_gates(self) -> list[Check]:
        run, move, examination = self.run, self.move, self.examination
        source = move.source or ""
        if choosing.runs_gates(run, move, examination.tree):
            examination.check(source, run.gates(source))
        if move.kind == "finish" and not any(check.failed for check in examination.checks):
            # G4: all evidence must hold for the final tree. Fresh passes are reused.
            for step in run.done:
                examination.check(step, [g for g in run.gates(step) if recheck_of(g) != "never"])
        return examination.checks

    def _take_baselines(self) -> None:
        run, target = self.run, self.run.snapshot["modes"].get(self.move.mode or "")
        if self.move.target is None or not (run.base_tree and target and can_write(target)):
            return
        visited = (run.mode(place) for place in run.visits)
        if self.examination.tree == run.base_tree or not any(m and can_write(m) for m in visited):
            self.examination.take_baselines(run.place, all_gates(run))

    def _failure(self, checks: Sequence[Check]) -> str:
        run, source = self.run, self.move.source or ""
        text = failure_text(checks, source)
        earlier = [
            check for check in checks if check.result.status == "failed" and check.place != source
        ]
        if stale := [check.place for check in earlier if recheck_of(check.gate) == "reopen"]:
            self.reopening = choosing.back(run, stale[0], source, "reopen")
            return (
                f"{text}\nThe code changed after step {stale[0]}, so the run is back in that step."
            )
        mode = run.mode(source)
        writers = [p for p in choosing.ways_back(run) if (m := run.mode(p)) and can_write(m)]
        if not any(check.result.status == "failed" for check in checks):
            return text
        if mode and not can_write(mode) and writers:
            return (
                f'{text}\nIf the code must change, go back: operation "set", name "{writers[0]}".'
            )
        return f"{text}\nThe run has not moved. Put this right, then make the request again."

    def _note_unseen_author(self, entry: Entry) -> None:
        """With no hook on, nobody is seen writing. Whoever hands the work on is then its author."""
        run, source = entry.run, self.move.source
        if source is None or run.authors or not self.actor.startswith("agent:"):
            return
        mode = run.mode(source)
        if self.examination.tree != run.visits[source].tree and mode and can_write(mode):
            for actor in self.actors:
                entry.add(events.AuthorNoted.TYPE, actor, {"step": source})

    def _data(self, move: Move, evidence: list[int]) -> dict[str, Any]:
        data: dict[str, Any] = {
            "kind": move.kind,
            "from": move.source,
            "to": move.target,
            "mode": move.mode,
            "tree": self.examination.tree,
            "evidence": evidence,
            "reopened": list(move.reopened),
            "channel": self.channel,
        }
        plans = self.run.submissions.get(move.source or "", {}).get("plan")
        if plans and move.kind in GATED:
            units = Plan.model_validate(plans[-1].data["artifact"]).ordered()
            listed = [{"id": unit.id, "files": unit.files} for unit in units]
            data["plan"] = {"seq": plans[-1].seq, "units": listed}
        return data
