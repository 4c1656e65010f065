"""Signed answers. One may arrive by any route, as its signature is all that gives it force (G5)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.engine.moves.consent import end_if_rejected
from orchestrator.engine.moves.signatures import checked, people_among, quorum_of
from orchestrator.engine.moves.signatures import question as question
from orchestrator.engine.run.closing import tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.quorum import still_needed as still_needed
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import gates_waived_in
from orchestrator.errors import BadInput, Refused
from orchestrator.journal import answers, events
from orchestrator.journal.answers import Answer, Question
from orchestrator.journal.approvers import ALLOWED, Quorum
from orchestrator.journal.chain import now
from orchestrator.journal.masking import mask
from orchestrator.journal.shapes import Signature
from orchestrator.worktree.git import Git


@dataclass(frozen=True)
class Accepted:
    run: Run
    request: events.ApprovalRequested
    signer: str
    settled: bool  # if not, the request stays open for more people


def default_key(folder: Path = Path()) -> str | None:
    """The key that git signs with, if that is an SSH key."""

    def setting(name: str) -> str:
        return Git(folder)("config", "--get", name, ok=(0, 1)).decode(errors="replace").strip()

    key = setting("user.signingkey")
    return key if key and (setting("gpg.format") == "ssh" or "/" in key) else None


def sign(asked: Question, granted: bool, reason: str = "", key: str | None = None) -> Answer:
    if not (key := key or default_key()):
        raise BadInput(
            "This answer must be signed, and git's user.signingkey names no SSH key. Add --sign "
            f"KEY, with a key that is in {ALLOWED}."
        )
    return answers.sign(asked, granted, reason, key)


def check(run: Run, answer: Any) -> tuple[events.ApprovalRequested, str]:
    """The request and the signer, or `Refused` if `accept` would refuse this answer."""
    request, signature = judged(run, answer)
    return request, signature["signer"]


def accept(engine: Engine, answer: Any, channel: str) -> Accepted:
    """Checks an answer and records it. Raises `Refused`, and records nothing, if it is no good."""
    claim = answers.claim_of(answer)
    if not (claim["run"].isprintable() and engine.store.run(claim["run"])):
        raise Refused("That answer is for a run that this machine does not have.")
    # ssh-keygen runs before the lock is taken, so that junk holds up no hook.
    _, signature = judged(engine.ledger.load(claim["run"]), answer)
    actor, reason = f"person:{signature['signer']}", mask(claim["reason"])
    with engine.ledger.writing(claim["run"]) as entry:
        run, request = entry.run, _request_of(entry.run, answer)
        about: dict[str, Any] = {"request": request.seq, "title": request.title, "channel": channel}
        if claim["answer"] == "reject":
            entry.add(
                actor, events.ApprovalRejected(**about, reason=reason, signatures=[signature])
            )
            end_if_rejected(engine, entry, [request], actor, reason, channel)
        elif (
            len(given := _with(run, request, signature))
            < (quorum_of(run, request) or Quorum()).count
        ):
            entry.add(actor, events.ApprovalSigned(**about, signature=signature))
        else:
            entry.add(actor, events.ApprovalGranted(**about, reason=reason, signatures=given))
            _waive(entry, request, actor, channel)
    if run.outcome:
        tidy(engine.home, run.id)
    return Accepted(run, request, signature["signer"], request.seq not in run.requests)


def judged(run: Run, answer: Any) -> tuple[events.ApprovalRequested, Signature]:
    """As `check`, with all that would be recorded of the signature."""
    request = _request_of(run, answer)
    try:
        signature = checked(run, request, answer, now())
    except Refused as error:
        raise Refused(f"{error} {_onward(run, request)}") from error
    if answers.claim_of(answer)["answer"] == "approve":
        _with(run, request, signature)
    return request, signature


def _request_of(run: Run, answer: Any) -> events.ApprovalRequested:
    claim = answers.claim_of(answer)
    if claim["run"] != run.id:
        raise Refused(f"That answer is for another run than {run.id}.")
    for request in run.requests.values():
        if run.first_asking(request).hash == claim["request"]:
            return request
    raise Refused(
        f"That answer is to no open request of run {run.id}: it was answered or replaced. "
        "Look at it again."
    )


def _with(run: Run, request: events.ApprovalRequested, new: Signature) -> list[Signature]:
    given = [*run.signatures_on(request), new]
    if people_among(given) < len(given):
        raise Refused(
            f"{new['signer']} has signed this already, and one person counts once. "
            + _onward(run, request)
        )
    return given


def _onward(run: Run, request: events.ApprovalRequested) -> str:
    needed = still_needed(run, request) or f"one signature from anybody in {ALLOWED}"
    others = [
        f" For '{other.title}', add --request {other.seq}."
        for other in run.requests.values()
        if other.seq != request.seq and other.kind != "call"
    ]
    return f"By the keys that the run began with, it still needs {needed}.{''.join(others)}"


def _waive(entry: Entry, request: events.ApprovalRequested, actor: str, channel: str) -> None:
    for gate in gates_waived_in(request.subject):
        entry.add(actor, events.GateWaived(gate=gate, reason=request.lines[0], channel=channel))
