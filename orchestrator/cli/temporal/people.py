"""`approve`, `reject`, `waive` and `abort`, for a run that workers have."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from orchestrator.cli.output import print_json, say
from orchestrator.cli.temporal.advice import how_to_answer
from orchestrator.cli.temporal.remote import as_shown, reached
from orchestrator.engine import signed
from orchestrator.engine.person import Person
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.status import request_summary
from orchestrator.errors import BadInput, Refused, Waiting
from orchestrator.journal import away
from orchestrator.journal.events import ApprovalRequested
from orchestrator.temporal.turns import CHANNEL

T = TypeVar("T")


def answer(
    person: Person,
    address: str,
    keys: list[Path] | None,
    run_id: str | None,
    request_id: int | None,
    *,
    granted: bool,
    reason: str = "",
    sign: str | None,
    review: Callable[[list[ApprovalRequested]], None],
    as_json: bool,
) -> None:
    """Shows the request, signs the answer with an SSH key, and sends it as a signal."""
    with (
        reached(person.engine, address, keys) as remote,
        remote.store.opened(_named(run_id)) as stored,
    ):
        pack, run = stored.pack, stored.pack.run
        request = _request(run, request_id)
        if "approvers" not in run.snapshot:
            raise Refused(how_to_answer(run, remote.flags))
        review([as_shown(pack, request)])
        given = signed.sign(signed.question(run, request), granted, reason, sign)
        _, signer = signed.check(run, given)
        remote.wake(pack, given)
    verb = "approved" if granted else "rejected"
    if as_json:
        print_json({"run": run.id, verb: [request_summary(request, run)], "signer": signer})
        return
    say(f"{verb.capitalize()} ({request.title}), as {signer}. A worker will record the answer.")
    say(f"Follow the run with: modegate run --resume {run.id}{remote.flags}")


def act(
    person: Person,
    address: str,
    keys: list[Path] | None,
    run_id: str | None,
    action: Callable[[Person, str], T],
    *,
    interrupts: bool = False,
) -> T:
    """Does a person's `action` in a passing clone, and saves the run under this machine's key."""
    with (
        reached(person.engine, address, keys) as remote,
        remote.store.opened(_named(run_id)) as stored,
    ):
        pack, run, stop = stored.pack, stored.pack.run, stored.pack.manifest.stop
        _require_open(run)
        has_stopped = stop and stop.state in ("waiting", "failed")
        # A worker that refused the step has saved nothing, so only Temporal knows of that.
        if not (interrupts or has_stopped) and remote.server.standing(run.id).is_busy:
            raise Refused(f"Workers are going on with run {run.id}. Try again once it has stopped.")
        with remote.store.visiting(stored, person.actor, CHANNEL, lambda root: None) as visit:
            try:
                result = action(Person(visit.engine, CHANNEL), run.id)
            except Waiting:  # it has asked for more signatures, which must not be lost
                visit.save(stop)
                raise
            visit.save()
        remote.store.leave()
        if interrupts:
            away.forget(person.engine.home, run.id)
            remote.server.cancel(run.id)
        else:
            remote.wake(pack)
    return result


def abort_on_workers(
    person: Person, address: str, keys: list[Path] | None, run_id: str | None, reason: str
) -> str:
    def abort(person: Person, run: str) -> str:
        person.abort(run, reason)
        return f"Aborted run {run}. `modegate unpack {run} --remote` fetches its work."

    return act(person, address, keys, run_id, abort, interrupts=True)


def _named(run_id: str | None) -> str:
    if not run_id:
        raise BadInput("With --temporal, name the run. `modegate run --temporal` printed its id.")
    return run_id


def _require_open(run: Run) -> None:
    if run.outcome:
        raise Refused(f"Run {run.id} is already {run.outcome}.")


def _request(run: Run, chosen: int | None) -> ApprovalRequested:
    _require_open(run)
    if chosen is not None and chosen not in run.requests:
        raise Refused(f"Request {chosen} is not open. Leave --request out to see what is.")
    requests = [run.requests[chosen]] if chosen else run.awaited() or list(run.requests.values())
    if not requests:
        raise Refused(f"Nothing in run {run.id} waits for a person yet.")
    return min(requests, key=lambda request: (request.kind == "call", request.overrules))
