"""What came of asking to move, verify or submit, in words that an agent or a person can act on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrator import log
from orchestrator.engine.moves.signatures import quorum_of_gate
from orchestrator.engine.run.quorum import how_to_sign, signed_by, what_each_runs
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError
from orchestrator.gates.protocol import Request, Result
from orchestrator.journal.masking import mask
from orchestrator.journal.snapshot import GateSpec

AWAITS_PERSON = ("approval_required", "rework_limit")
STEP_FAILED = "step_failed"


@dataclass(frozen=True)
class Check:
    """One gate's result at one place. Its `summary` and `details` are masked."""

    place: str
    gate: GateSpec
    result: Result
    seconds: float = 0.0
    key: str | None = None
    reused: bool = False
    early: bool = False  # checked before the run has reached its step

    @property
    def passed(self) -> bool:
        """Before its own step, only a gate's failure holds the run."""
        status = self.result.status
        return status != "failed" if self.early else status in ("passed", "waived")

    @property
    def failed(self) -> bool:
        return not self.passed and self.result.status != "waiting"

    @cached_property
    def summary(self) -> str:
        return mask(self.result.summary)

    @cached_property
    def details(self) -> list[str]:
        return [mask(line) for line in self.result.details]

    @property
    def report(self) -> dict[str, Any]:
        where = {"step": self.place, "gate": self.gate["name"], "status": self.result.status}
        return {**where, "summary": self.summary, "details": self.details}


@dataclass(frozen=True)
class Outcome:
    """`code` is None on success, else the mode tool's error code, or `warned`."""

    code: str | None
    message: str = ""
    checks: Sequence[Check] = ()
    extra: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()  # what else the agent should know now

    @property
    def ok(self) -> bool:
        return self.code is None

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.message, *self.notes]))


def cause_of(error: Exception) -> str:
    """Why a gate could not check."""
    if isinstance(error, ModegateError):
        return mask(str(error))
    log.internal_error(error)
    return mask(f"The gate crashed: {type(error).__name__}: {error}")


def failure_text(checks: Sequence[Check], here: str | None) -> str:
    lines = []
    for check in checks:
        if check.failed:
            where = "" if check.place == here else f" (step {check.place})"
            verb = "failed" if check.result.status == "failed" else "could not check"
            lines.append(f"{check.gate['name']}{where} {verb}: {check.summary}")
            lines += [f"  {line}" for line in check.details]
    if any(check.failed and check.result.status == "error" for check in checks):
        lines.append(
            "A gate that cannot check is never a pass. If your change is not the cause, do not "
            "retry: tell the person, who can mend it or run `modegate waive GATE --reason ...`."
        )
    return "\n".join(lines)


def waiting_text(run: Run, checks: Sequence[Check], *other_titles: str) -> str:
    asking = [(c, c.result.request) for c in checks if c.result.request and not c.passed]
    titles = [*(request.title for _, request in asking), *other_titles]
    named = list(filter(None, (_whose_signatures(run, *each) for each in asking)))
    plain = "Ask them to run `modegate approve` or `modegate reject`, and end your turn."
    how = "Tell the user who must sign, and end your turn." if len(named) == len(titles) else plain
    again = "When they have approved, make this request again."
    return " ".join([f"Waiting for a person: {'; '.join(titles)}.", how, again, *named])


def _whose_signatures(run: Run, check: Check, request: Request) -> str | None:
    if check.result.status != "waiting" or not (quorum := quorum_of_gate(check.gate)):
        return None
    name = check.gate["name"]
    for asked in run.requests.values():
        signers = ", ".join(signed_by(run, asked))
        if (asked.step, asked.gate, asked.subject) == (
            check.place,
            name,
            request.subject,
        ) and signers:
            return f"Gate {name} is signed by {signers}. {how_to_sign(run, asked)}"
    whose = f"{quorum.count} of: {', '.join(quorum.by)}"
    return f"Gate {name} needs the signatures of {whose}. {what_each_runs(run)}"


def files_changed(paths: Sequence[str]) -> Outcome:
    return Outcome(
        "verification_failed",
        f"Files changed while the gates ran, so their results count for nothing: "
        f"{', '.join(paths[:12])}. Let every edit finish, then ask again. If a gate's own command "
        "makes these changes, run that command yourself first, or have git ignore its output.",
    )


def run_changed(place: str) -> Outcome:
    return Outcome(
        "verification_failed",
        f"The run changed while its gates ran, and is now in {place or 'no mode'}. "
        'Nothing was recorded. Look with operation "current", then ask again if it still applies.',
    )
