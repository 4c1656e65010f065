"""`approve`, `reject` and `waive`."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from orchestrator.cli.options import Json, PackKeys, RunId
from orchestrator.cli.output import print_json, say, warn
from orchestrator.cli.people import Reason, as_person, show_requests
from orchestrator.cli.remote_answer import answer_through
from orchestrator.cli.signed_files import require_files_of
from orchestrator.cli.temporal.options import Temporal
from orchestrator.engine import signed
from orchestrator.engine.driver.turns import CHANNEL
from orchestrator.engine.person import Person
from orchestrator.engine.run.quorum import how_to_sign
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.status import request_summary, summary
from orchestrator.engine.run.subjects import COMMAND_OF
from orchestrator.errors import BadInput, Refused, Waiting
from orchestrator.journal.events import ApprovalRequested

RequestId = Annotated[
    int | None, typer.Option("--request", help="Answer this one of several; see `modegate status`.")
]
ForRun = Annotated[
    bool, typer.Option("--for-run", help="Grant this kind of call for the rest of the run.")
]
Store = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="Answer another machine's run, through the team's PostgreSQL."
    ),
]
Sign = Annotated[
    str | None,
    typer.Option(
        metavar="KEY",
        help="Sign with this SSH key. Where a signature is needed, the default is git's own key.",
    ),
]


def approve(
    run: RunId = None,
    request: RequestId = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
    as_json: Json = False,
    for_run: ForRun = False,
    sign: Sign = None,
    temporal: Temporal = None,
    key: PackKeys = None,
    store: Store = None,
    commit: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Sign only if the files are those of this commit."),
    ] = None,
) -> None:
    """Show what waits for you, and grant it: a plan, a move, one call, or your own edits."""
    if for_run and (temporal or store or sign):
        raise BadInput("A signed answer grants one request. Leave --for-run out.")

    def confirm(asked: ApprovalRequested) -> None:
        require_files_of(commit, asked)
        if sys.stdin.isatty() and not (yes or as_json or typer.confirm("Approve?")):
            raise Refused(
                "Not approved. To tell the agent why, run `modegate reject --reason ...`."
            )

    def review(requests: Sequence[ApprovalRequested]) -> None:
        if not as_json:
            show_requests(requests)
        confirm(requests[0])

    if store is not None:
        answer_through(
            store, run, request, granted=True, key=sign, as_json=as_json, confirm=confirm
        )
        return
    if temporal:
        from orchestrator.cli.temporal.people import answer

        with as_person() as person:
            answer(
                person,
                temporal,
                key,
                run,
                request,
                granted=True,
                sign=sign,
                review=review,
                as_json=as_json,
            )
        return
    with as_person() as person:
        found, requests = person.questions(run, request, for_run=for_run)
        review(requests)
        sign = sign or (signed.default_key() if requests[0].by else None)
        person.answer(found, requests, granted=True, for_run=for_run, key=sign)
        _report_answer(person, found, requests, "approved", as_json)


def reject(
    run: RunId = None,
    reason: Reason = "",
    request: RequestId = None,
    as_json: Json = False,
    sign: Sign = None,
    temporal: Temporal = None,
    key: PackKeys = None,
    store: Store = None,
) -> None:
    """Refuse what waits for you. The mode stays as it is, and the agent is given your reason."""
    if store is not None:
        answer_through(store, run, request, granted=False, reason=reason, key=sign, as_json=as_json)
        return
    if temporal:
        from orchestrator.cli.temporal.people import answer

        with as_person() as person:
            review = (lambda requests: None) if as_json else show_requests
            answer(
                person,
                temporal,
                key,
                run,
                request,
                granted=False,
                reason=reason,
                sign=sign,
                review=review,
                as_json=as_json,
            )
        return
    with as_person() as person:
        found, requests = person.questions(run, request)
        person.answer(found, requests, granted=False, reason=reason, key=sign)
        _report_answer(person, found, requests, "rejected", as_json)


def _report_answer(
    person: Person, run: Run, requests: Sequence[ApprovalRequested], verb: str, as_json: bool
) -> None:
    run = person.engine.ledger.load(run.id)
    is_open = requests[0].seq in run.requests
    if as_json:
        answered = [request_summary(request, run) for request in requests]
        print_json({"run": run.id, "signed" if is_open else verb: answered})
        return
    titles = "; ".join(request.title for request in requests)
    onward = "Tell the agent to go on."
    if is_open:
        verb, onward = "signed", how_to_sign(run, requests[0])
    elif run.outcome:
        onward = f"Run {run.id} has ended as {run.outcome}."
    elif run.spending.total.agents or run.started.channel == CHANNEL or not run.place:
        onward = f"Unless its driver still runs, go on with `modegate run --resume {run.id}`."
    say(f"{verb.capitalize()} ({titles}). {onward}")
    for request in run.awaited():
        if request.seq != requests[0].seq:
            say(f"Still waiting (request {request.seq}): {request.title}", "yellow")


def waive(
    gate: Annotated[str, typer.Argument(help="The gate's name, or a command step that failed.")],
    reason: Reason,
    run: RunId = None,
    as_json: Json = False,
    sign: Sign = None,
    temporal: Temporal = None,
    key: PackKeys = None,
) -> None:
    """Let one run go on without one gate. The record and the seal show the waiver."""

    def action(person: Person, run: str | None) -> Run:
        try:
            return person.waive(gate, reason, run, sign)
        except Waiting:
            if sign or not (default := signed.default_key()):
                raise
            warn(f"A waiver needs signatures here, so it is signed with {default}.")
            return person.waive(gate, reason, run, default)

    with as_person() as person:
        if temporal:
            from orchestrator.cli.temporal.people import act

            waived = act(person, temporal, key, run, action)
        else:
            waived = action(person, run)
    if as_json:
        print_json(summary(waived))
    elif COMMAND_OF + gate in waived.waivers:
        say(f"The command of step {gate} counts as done in run {waived.id}. The record says so.")
    else:
        say(f"The {gate} gate is waived in run {waived.id}. The record and the seal will say so.")
