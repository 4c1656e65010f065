"""Which request `approve --for-run` answers."""

from copy import copy

from orchestrator.engine.run.ledger import Ledger
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused
from orchestrator.journal import events


def request_to_grant(ledger: Ledger, run: Run, id: int | None) -> events.ApprovalRequested:
    """The request with this id, or else the latest about a call, titled with what is granted.

    A host's own prompt cannot say "for the run". So if the person has just allowed that call there,
    its request is opened again.
    """
    if id is not None and id not in run.requests:
        raise Refused(f"Request {id} is not open. See `modegate status`.")
    request = run.requests[id] if id is not None else _latest(ledger, run)
    if not (request and request.kind == "call"):
        raise Refused(
            "--for-run grants a kind of tool call, and no call waits for you. "
            "For a plan or a move, approve without --for-run."
        )
    if not request.kinds:
        raise Refused(
            f"This call cannot be told from others that would do more ({request.lines[-1]}), so "
            "it can be granted only once. Approve it without --for-run."
        )
    title = f"Allow for the rest of this run: {'; '.join(request.kinds)}"
    if request.seq not in run.requests:
        with ledger.writing(run.id) as entry:
            request = entry.add(request.actor, request)
    shown = copy(request)
    shown.data = {**request.data, "title": title}
    return shown


def _latest(ledger: Ledger, run: Run) -> events.ApprovalRequested | None:
    found = next((r for r in reversed(run.requests.values()) if r.kind == "call"), None)
    asked = {}
    for event in ledger.store.events(run.id, found.seq if found else run.moved, routine=False):
        if isinstance(event, events.ApprovalRequested) and event.call_id:
            asked[event.subject] = event
        elif isinstance(event, events.CallConfirmed) and not (found and found.blocking):
            found = asked.get(event.subject, found)
    return found
