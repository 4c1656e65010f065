"""What a seal says of its gates, as reasons to refuse it and as things worth knowing."""

from orchestrator.audit.seals.statement import Sealed, StepTaken
from orchestrator.audit.text import one_line
from orchestrator.gates.wording import few


def problems(sealed: Sealed, allow_waivers: bool) -> list[str]:
    found = [
        f"Gate {gate.gate} of step {gate.step} ended {gate.status}."
        for gate in sealed.gates
        if gate.status not in ("passed", "waived")
    ]
    waived = {gate.gate: "" for gate in sealed.gates if gate.status == "waived"}
    waived |= {w.gate: f" by {w.actor} ({w.reason})" for w in sealed.waivers}
    if not allow_waivers:
        found += (
            f"Gate {name} was waived{how}. To accept waivers, add --allow-waivers."
            for name, how in waived.items()
        )
    return found


def notes(sealed: Sealed) -> list[str]:
    old = dict.fromkeys(name for gate in sealed.gates if gate.excused for name in gate.excused.ids)
    lists = {
        "Failing since before the run": list(old),
        "Removed by the plan": sealed.removes_tests,
        "The gates used files that are not committed, as a person allowed": sealed.local_files,
    }
    found = [f"{what}: {', '.join(few(names))}" for what, names in lists.items() if names]
    for policy in sealed.organisation.policies if sealed.organisation else ():
        found.append(
            one_line(f"Made under the organisation's {policy.name} ({policy.digest[:12]}).")
        )
    return found + few([_skipped(taken) for taken in sealed.steps if taken.skipped])


def left_out(paths: list[str]) -> list[str]:
    names = ", ".join(few(paths))
    note = f"The gates ran with uncommitted edits that the commit lacks, to: {names}."
    return [f"{note} --rerun shows whether it works without them."] if paths else []


def _skipped(taken: StepTaken) -> str:
    why = "it had no items" if taken.items == [] else f"this was false: {taken.when}"
    return one_line(f"Step {taken.step} was skipped, as {why}")
