"""What came of asking to move, verify or submit, in words that an agent or a person can act on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.engine.moves.gates import Check

AWAITS_PERSON = ("approval_required", "rework_limit")


@dataclass(frozen=True)
class Outcome:
    """`code` is None on success, else the mode tool's error code, or `warned`."""

    code: str | None
    message: str = ""
    checks: Sequence["Check"] = ()
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.code is None


def failure_text(checks: Sequence["Check"], here: str | None) -> str:
    lines = []
    for check in checks:
        if check.failed:
            report = check.report
            where = "" if check.place == here else f" (step {check.place})"
            verb = "failed" if report["status"] == "failed" else "could not check"
            lines.append(f"{report['gate']}{where} {verb}: {report['summary']}")
            lines += [f"  {line}" for line in report["details"]]
    if any(check.result.status == "error" for check in checks):
        lines.append(
            "A gate that cannot check is never a pass. If your change is not the cause, do not "
            "retry: tell the person, who can mend it or run `modegate waive GATE --reason ...`."
        )
    return "\n".join(lines)


def waiting_text(titles: Sequence[str]) -> str:
    return (
        f"Waiting for a person: {'; '.join(titles)}. Ask them to run `modegate approve` or "
        "`modegate reject`, and end your turn. When they have approved, make this request again."
    )
