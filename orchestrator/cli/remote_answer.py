"""`approve --store` and `reject --store`: answering a run that is on another machine."""

from collections.abc import Callable

from orchestrator.audit.reading.stores import open_records
from orchestrator.cli.output import print_json, say
from orchestrator.cli.people import show_requests
from orchestrator.cli.status.view import OBSERVED
from orchestrator.engine import signed
from orchestrator.engine.moves.documents import with_outputs
from orchestrator.engine.people_only import require_person
from orchestrator.engine.person import first_to_answer
from orchestrator.engine.run.quorum import has_enough, still_needed
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.status import request_summary
from orchestrator.errors import BadInput, Refused
from orchestrator.journal.approvers import ALLOWED
from orchestrator.journal.events import ApprovalRequested
from orchestrator.journal.home import state_home

_PICKED_UP = "The run picks it up while its driver waits, or at its next move or `modegate status`."


def answer_through(
    url: str,
    prefix: str | None,
    which: int | None,
    *,
    granted: bool,
    reason: str = "",
    key: str | None,
    as_json: bool,
    confirm: Callable[[ApprovalRequested], None] = lambda request: None,
) -> None:
    require_person(state_home())
    if not prefix:
        raise BadInput("Name the run. `modegate runs --store URL` lists them.")
    with open_records(url) as records:
        from orchestrator.audit.team import answers  # the extra is known to be there now

        run = answers.checked_run(records, prefix)
        _require_answerable(run)
        answers.count_waiting(records, run)
    request = _chosen(run, which, granted)
    if not as_json:
        _show(run, request)
    confirm(request)
    answer = signed.sign(signed.question(run, request), granted, reason, key)
    _, signature = signed.judged(run, answer)
    answers.send(url, answer)
    if granted:
        answers.count(run, request, signature)
    if as_json:
        print_json({"run": run.id, "sent": [request_summary(request, run)], "answer": answer})
        return
    what = "approval" if granted else "rejection"
    say(f"Sent the {what} of {signature['signer']} ({request.title}). {_PICKED_UP}")
    if granted and not has_enough(run, request):
        say(f"Signatures still needed: {still_needed(run, request)}.", "yellow")


def _require_answerable(run: Run) -> None:
    if run.outcome:
        raise Refused(f"Run {run.id} is already {run.outcome}. See `modegate show --store URL`.")
    if "approvers" not in run.snapshot:
        raise Refused(
            f"Run {run.id} began with no {ALLOWED}, so nobody can sign for it. Answer it on its "
            "own machine."
        )


def _chosen(run: Run, which: int | None, granted: bool) -> ApprovalRequested:
    open_ = [r for r in run.requests.values() if which in (None, r.seq)]
    unanswered = [r for r in open_ if not (granted and has_enough(run, r))]
    if found := first_to_answer(unanswered):
        return found
    if open_:
        raise Refused(f"Run {run.id} has the approval that it needs. {_PICKED_UP}")
    what = f"Request {which} is not open" if which else "Nothing waits for a person"
    raise Refused(
        f"{what} in the store's copy of run {run.id}. If that is behind, run `modegate status` or "
        "`modegate sync` on the run's machine."
    )


def _show(run: Run, request: ApprovalRequested) -> None:
    """All of it is from the record, which the signature covers through the request's hash."""
    say(f"Run {run.id} of workflow {run.started.workflow or '(none)'}, in {run.root}")
    if run.observed:
        say(OBSERVED, "yellow")
    if run.title:
        say("Task: " + run.title.replace("\n", "\n    "))
    say(f"Request {request.seq}, in step {request.step}:")
    show_requests([with_outputs(run, request)])
    if request.git_tree:
        say(
            f"You sign for git tree {request.git_tree}, which leaves seals out. The store holds no "
            "file contents: read them in a commit, and `--commit REV` checks that it has this tree."
        )
    if needed := still_needed(run, request):
        say(f"Signatures still needed: {needed}.")
