"""What came of asking to move, verify or submit, in words that an agent or a person can act on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrator import log
from orchestrator.engine.moves.signatures import quorum_of_gate
from orchestrator.errors import ModegateError
from orchestrator.gates.protocol import Result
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


def waiting_text(checks: Sequence[Check], *other_titles: str) -> str:
    titles = [c.result.request.title for c in checks if c.result.request and not c.passed]
    waiting = (check for check in checks if check.result.status == "waiting")
    return (
        f"Waiting for a person: {'; '.join([*titles, *other_titles])}. Ask them to run "
        "`modegate approve` or `modegate reject`, and end your turn. When they have approved, make "
        "this request again."
    ) + "".join(
        f" Gate {check.gate['name']} needs the signatures of {quorum.count} of: "
        f"{', '.join(quorum.by)}. Each runs `modegate approve --sign KEY`."
        for check in waiting
        if (quorum := quorum_of_gate(check.gate))
    )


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
