"""Signed answers in a team's store: sending one, and reading those that wait for a run."""

from collections.abc import Iterator
from contextlib import suppress

import psycopg

from orchestrator.audit.team import database
from orchestrator.audit.verifying.checker import Checker
from orchestrator.audit.verifying.legality import Broken
from orchestrator.engine import signed
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused, StoreError
from orchestrator.journal import events
from orchestrator.journal.answers import Answer, claim_of
from orchestrator.journal.records import Records
from orchestrator.journal.shapes import Signature

_NO_TABLE = (
    "The team's store has no table for answers yet. Its owner adds it by running "
    "`modegate sync --to URL` with this version."
)
# Senders take turns, so one's junk cannot keep another's answer waiting. Rejections come first.
_WAITING = """
SELECT claim, signature, sender::text FROM (
    SELECT *, starts_with(claim, '{"answer":"reject"') AS rejects
    FROM answers WHERE request = ANY(?)
) given
ORDER BY row_number() OVER (PARTITION BY sender ORDER BY rejects DESC, received),
    rejects DESC, received
"""


def checked_run(records: Records, prefix: str) -> Run:
    """A run as its events leave it. Nothing is taken from the store's other tables."""
    listed, checker = records.find(prefix), Checker()
    try:
        for event in records.events(listed.id):
            checker.feed(event)
        if checker.run is None or checker.run.id != listed.id:
            raise Broken("Its events are missing, or are another run's.")
    except Broken as error:
        raise Refused(
            f"The store's copy of run {listed.id} fails verification, so nothing was signed. "
            f"{error} Tell the store's owner."
        ) from error
    return checker.run


def waiting_for(records: Records, run: Run) -> Iterator[tuple[Answer, str]]:
    """Whatever was sent for the run's open requests, unchecked, with the role that sent it."""
    if not any(found for (found,) in records.query(database.HAS_ANSWERS)):
        if any(records.query("SELECT 1 FROM format")):
            raise StoreError(_NO_TABLE)
        return
    asked = [run.first_asking(request).hash for request in run.requests.values()]
    for claim, signature, sender in records.query(_WAITING, asked):
        yield Answer(claim=claim, signature=signature), sender


def count_waiting(records: Records, run: Run) -> None:
    """Adds to this copy of the run the good approvals that it has not picked up yet."""
    for answer, _ in waiting_for(records, run):
        with suppress(Refused):
            request, signature = signed.judged(run, answer)
            if claim_of(answer)["answer"] == "approve":
                count(run, request, signature)


def count(run: Run, request: events.ApprovalRequested, signature: Signature) -> None:
    """In this copy of the run alone."""
    given = events.ApprovalSigned(request=request.seq, title="", signature=signature, channel="")
    run.apply(given)


def send(url: str, answer: Answer) -> None:
    claim = claim_of(answer)
    try:
        with database.connect(url) as connection:
            connection.execute(
                "INSERT INTO answers (run, request, claim, signature) VALUES (%s, %s, %s, %s)",
                [claim["run"], claim["request"], answer["claim"], answer["signature"]],
            )
    except psycopg.errors.InsufficientPrivilege as error:
        raise StoreError(
            "This role may not send answers. The database's owner allows it with: "
            "GRANT INSERT ON modegate.answers TO ROLE_NAME"
        ) from error
    except psycopg.Error as error:
        raise database.as_store_error(error) from error
