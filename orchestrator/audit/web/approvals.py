"""The questions that wait for a person, what became of those on a page, and answering one.

A page never changes a question that it has shown. It names the ones that it has, and is told
what became of them, so an answer is always about what was read (G5).
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import unified_diff
from typing import Literal

from orchestrator.audit.reading.overview import state_of
from orchestrator.audit.reading.timeline import Entry, describe
from orchestrator.audit.verifying.checker import MALFORMED
from orchestrator.engine.moves.documents import with_documents
from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.quorum import still_needed
from orchestrator.errors import ModegateError, StoreDamaged
from orchestrator.journal import events
from orchestrator.journal.home import state_home
from orchestrator.journal.records import ListedRun, LocalRecords, Records

Request = events.ApprovalRequested


@dataclass
class Question:
    """The requests that one answer covers: a step's gates and move, or a single call."""

    run: ListedRun
    requests: Sequence[Request]
    differences: list[str] | None = None  # from the question that it replaces, as a unified diff
    needed: str | None = None  # whose signatures it still needs
    may_be_signed: bool = False  # the run has approvers

    @property
    def key(self) -> str:
        return "-".join([self.run.id, *(str(request.seq) for request in self.requests)])


@dataclass
class Fate:
    """`requests` are the open ones that ask the same, or that have taken the question's place."""

    kind: Literal["open", "granted", "rejected", "replaced", "withdrawn"]
    requests: list[Request] = field(default_factory=list)
    answer: Entry | None = None
    needed: str | None = None


class Asking:
    """All that one run has asked. Of a damaged record, as much as can be read."""

    def __init__(self, records: Records, listed: ListedRun) -> None:
        self._listed, self._is_local = listed, isinstance(records, LocalRecords)
        record = []
        with suppress(StoreDamaged):
            for event in records.events(listed.id, routine=False):
                record.append(event)
        self._run = state_of(record)
        self._open = list(self._run.requests.values()) if self._run else []
        if self._run and self._open and not self._is_local and self._has_approvers:
            from orchestrator.audit.team.answers import count_waiting

            with suppress(ModegateError, *MALFORMED):
                count_waiting(records, self._run)
        self._asked = {event.seq: event for event in record if isinstance(event, Request)}
        self._answers = {
            event.data.get("request"): event
            for event in record
            if isinstance(event, events.ApprovalAnswered)
        }

    @property
    def _has_approvers(self) -> bool:
        return bool(self._run and "approvers" in self._run.snapshot)

    def _needed(self, requests: Sequence[Request]) -> str | None:
        with suppress(ModegateError, *MALFORMED):
            return still_needed(self._run, requests[0]) if self._run and requests else None
        return None

    def _question(
        self, requests: Sequence[Request], differences: list[str] | None = None
    ) -> Question:
        needed = self._needed(requests)
        return Question(self._listed, requests, differences, needed, self._has_approvers)

    def questions(self, shown: Iterable[Sequence[int]] = ()) -> list[Question]:
        """The open ones, but for those that are `shown` or that stand in for one that is."""
        known = {id for ids in shown for id in (*ids, *(r.seq for r in self.fate(ids).requests))}
        return [self._question(self._in_full(group)) for group in self._groups(known)]

    @property
    def has_questions(self) -> bool:
        return bool(self._groups())

    @property
    def has_calls_left_out(self) -> bool:
        return any(_is_whole(r) and r.kind == "call" and not r.blocking for r in self._open)

    def fate(self, ids: Sequence[int]) -> Fate:
        if not ids or not set(ids) <= self._asked.keys():
            return Fate("withdrawn")
        shown = [self._asked[id] for id in ids]
        answers = [self._answers[id] for id in ids if id in self._answers]
        if not answers and len(same := self._asking_the_same(shown, self._open)) == len(shown):
            return Fate("open", same, needed=self._needed(same))
        if not answers:  # it may have been asked again, and answered then
            later = (r for r in self._asked.values() if r.seq > ids[0] and r.seq in self._answers)
            answers = [self._answers[r.seq] for r in self._asking_the_same(shown, list(later))]
        if len(answers) == len(ids):
            granted = all(isinstance(answer, events.ApprovalGranted) for answer in answers)
            return Fate("granted" if granted else "rejected", answer=describe(answers[-1]))
        for group in self._groups():
            if "call" not in (shown[0].kind, group[0].kind) and group[0].step == shown[0].step:
                return Fate("replaced", group)
        return Fate("withdrawn")

    def replacement(self, ids: Sequence[int]) -> Question:
        old = self._in_full([self._asked[id] for id in ids])
        new = self._in_full(self.fate(ids).requests)
        lines = list(unified_diff(_lines(old), _lines(new), n=1, lineterm=""))[2:]
        return self._question(new, [line for line in lines if not line.startswith("@@")])

    @staticmethod
    def _asking_the_same(shown: Sequence[Request], among: Sequence[Request]) -> list[Request]:
        """A request is recorded again once it is all that the agent waits for."""
        found = (
            next((r for r in among if {**r.data, "blocking": 0} == {**s.data, "blocking": 0}), None)
            for s in shown
        )
        return [request for request in found if request]

    def _groups(self, but: Collection[int] = ()) -> list[list[Request]]:
        """A call that does not block the agent is left out, as the host itself asks about it."""
        groups: dict[object, list[Request]] = {}
        for request in self._open:
            if request.seq in but or not _is_whole(request):
                continue
            if request.by:  # it is signed by itself
                groups[request.seq] = [request]
            elif request.kind != "call":
                groups.setdefault((request.step, request.blocking), []).append(request)
            elif request.blocking:
                groups[request.seq] = [request]
        return list(groups.values())

    def _in_full(self, requests: Sequence[Request]) -> Sequence[Request]:
        """With the documents that they are about, which only this machine has."""
        if not (self._run and self._is_local and any(r.kind == "gate" for r in requests)):
            return requests
        with Engine(state_home()) as engine:
            return with_documents(engine, self._run, requests)


def _is_whole(request: Request) -> bool:
    has_fields = {"kind", "step", "gate", "subject", "title", "adopts", "blocking"}
    return has_fields <= request.data.keys() and isinstance(request.data.get("lines"), list)


def _lines(requests: Sequence[Request]) -> list[str]:
    return [line for request in requests for line in (request.title, *request.lines)]


def answer(run: str, ids: Sequence[int], granted: bool, reason: str) -> None:
    """Answers exactly these requests. Raises `Refused`, and answers none, if any is not open."""
    with Engine(state_home()) as engine:
        person = Person(engine, "web")
        asked = [person.questions(run, request) for request in dict.fromkeys(ids)]
        person.answer(asked[0][0], [request for _, [request] in asked], granted, reason)
