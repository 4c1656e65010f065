"""Selects the runs to list, count or archive."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from orchestrator.errors import BadInput
from orchestrator.journal import events
from orchestrator.journal.typed import TypedEvent

OPEN_STATES = ("active", "waiting", "paused")
STATES = (*OPEN_STATES, "finished", "failed", "aborted")
# The condition of the partial indexes. A query can use them only if it repeats this exactly.
EXCEPT_ALLOWED_CALLS = f"type <> '{events.CallAllowed.TYPE}'"
# The actor of one of these events counts as having taken part in the run.
_TAKING_PART = (
    events.RunStarted,
    events.RunClosed,
    events.SessionJoined,
    events.AuthorNoted,
    events.ArtifactSubmitted,
    events.ApprovalSigned,
    events.ApprovalGranted,
    events.ApprovalRejected,
    events.CallConfirmed,
    events.CallDenied,
    events.CallObserved,
    events.GateWaived,
    events.TransitionFired,
)


def of_types(types: Sequence[type[TypedEvent]]) -> str:
    """An SQL condition on an event's type, which can use the partial indexes.

    It never matches an allowed call. The names are our own, so they need no placeholder.
    """
    return f"{EXCEPT_ALLOWED_CALLS} AND type IN ({', '.join(repr(each.TYPE) for each in types)})"


def parse_time(text: str, *, end: bool = False) -> str:
    """Turns a date, a time or an age such as 7d into the format of an event's time.

    With `end`, a date stands for the end of that day.
    """
    try:
        if age := re.fullmatch(r"(\d+)([hdw])", text):
            hours = int(age[1]) * {"h": 1, "d": 24, "w": 168}[age[2]]
            time = datetime.now(UTC) - timedelta(hours=hours)
        else:
            time = datetime.fromisoformat(text)
            time += timedelta(days=end and len(text) <= len("2026-01-31"))
        time = time.astimezone(UTC) if time.tzinfo else time
    except (OverflowError, ValueError) as error:
        raise BadInput(
            f"'{text}' is not a date. Give one like 2026-01-31 or 2026-01-31T09:00 (UTC), "
            "or an age like 12h, 7d or 4w."
        ) from error
    return time.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"


def folded(text: str) -> str:
    """One spelling for texts that differ in case, spacing, width or how accents are coded."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold().replace("i\u0307", "i")
        text = "".join(c for c in text if unicodedata.category(c) != "Cf")
        text = unicodedata.normalize("NFC", text.replace("\u0131", "i"))
    return " ".join(text.lower().split())


@dataclass(frozen=True)
class Filter:
    """`project` is a worktree's path, or the name of its folder or its remote, and takes in the
    remote's other clones. `root` is one worktree alone. The dates apply to a run's start.

    A run must have changed one of `paths`: files or folders from the repository's top, which is
    ".". Its seal must have one of `contents`: a path, with the id of the blob that it became.
    """

    project: str | None = None
    workflow: str | None = None
    state: str | None = None
    since: str | None = None
    until: str | None = None
    actor: str | None = None
    waivers: bool = False
    search: str | None = None
    ids: frozenset[str] | None = None
    root: str | None = None
    paths: frozenset[str] | None = None
    contents: frozenset[tuple[str, str]] | None = None

    def __post_init__(self) -> None:
        if self.state and self.state not in STATES:
            raise BadInput(f"'{self.state}' is not a state. Use one of: {', '.join(STATES)}.")
        for text in (self.project, self.workflow, self.actor, self.search, self.root):
            if text and re.search("[\0\ud800-\udfff]", text):
                raise BadInput(f"'{text}' is not UTF-8 text, so no run can match it.")

    def sql(self, stored_actor: Callable[[str], str]) -> tuple[str, list[object]]:
        """A condition on the runs table, and its values. `Records` adds what needs more."""
        clauses = list(self._clauses(stored_actor))
        condition = " AND ".join(clause for clause, _ in clauses) or "TRUE"
        return condition, [value for _, values in clauses for value in values]

    def _clauses(
        self, stored_actor: Callable[[str], str]
    ) -> Iterator[tuple[str, Sequence[object]]]:
        with_event = "id IN (SELECT run FROM events WHERE"
        if self.root:
            yield "root = ?", [self.root]
        if self.workflow:
            yield "workflow = ?", [self.workflow]
        if self.state == "waiting":  # so does a run that a failure has stopped, and not ended
            yield "(state = 'waiting' OR (state = 'failed' AND closed IS NULL))", []
        elif self.state:
            yield "state = ?", [self.state]
        if self.since:
            yield "started >= ?", [parse_time(self.since)]
        if self.until:
            yield "started < ?", [parse_time(self.until, end=True)]
        if self.actor:
            names = [stored_actor(kind + self.actor) for kind in ("", "person:", "agent:")]
            yield f"{with_event} {of_types(_TAKING_PART)} AND actor IN (?, ?, ?))", names
        if self.waivers:
            yield f"{with_event} {of_types([events.GateWaived])})", []
