"""Who a request that needs signatures still waits for, and what they are to run."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.engine.run.state import Run
    from orchestrator.journal.events import ApprovalRequested

_NAMED = 8


def signed_by(run: Run, request: ApprovalRequested) -> list[str]:
    return [signature["signer"] for signature in run.signatures_on(request)]


def has_enough(run: Run, request: ApprovalRequested) -> bool:
    """Of an open request, true only in a copy that counts the answers on their way to the run."""
    return len(run.signatures_on(request)) >= (request.count or 1)


def still_needed(run: Run, request: ApprovalRequested) -> str | None:
    """As in "1 more of: ana, ben". None for a request that anybody may answer."""
    if not request.by:
        return None
    if has_enough(run, request):
        return "none, once the run has picked up those that were sent"
    from orchestrator.journal.approvers import ALLOWED, Approvers  # too slow for every status

    approvers, given = Approvers(run.snapshot.get("approvers")), run.signatures_on(request)
    names = approvers.available(request.by, (label for each in given for label in each["labels"]))
    missing, patterns = (request.count or 1) - len(given), ", ".join(request.by)
    lead = f"{missing} more" if given else str(missing)
    if approvers.has_authority:
        return f"{lead} of: {patterns}"
    if len(names) < missing:
        return (
            f"{lead} of: {patterns}, which is more than can sign by the {ALLOWED} that the run "
            "began with; mend that file and start again"
        )
    more = f" and {len(names) - _NAMED} others" if len(names) > _NAMED else ""
    return f"{lead} of: {', '.join(names[:_NAMED])}{more}"


def how_to_sign(run: Run, request: ApprovalRequested) -> str:
    """For a request that names its approvers."""
    is_the_default = len(run.requests) == 1 and (request.blocking or request.kind == "gate")
    which = "" if is_the_default else f" --request {request.seq}"
    return f"Signatures still needed: {still_needed(run, request)}. {what_each_runs(run, which)}"


def what_each_runs(run: Run, options: str = "") -> str:
    from shlex import quote

    store = run.snapshot["config"].get("store")
    from_afar = f" From another machine, add `--store {quote(store)}`." if store else ""
    return f"Each runs `modegate approve {run.id}{options} --sign KEY`.{from_afar}"
