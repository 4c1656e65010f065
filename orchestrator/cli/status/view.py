"""Where a run stands, as a person reads it. It must not import typer, which is slow to load."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.audit import relay
from orchestrator.audit.text import brief, one_line, step_lines
from orchestrator.cli.output import print_json, say, warn
from orchestrator.engine.report import report as facts_of
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.loops import BUILDING, KEPT, MERGED, PENDING
from orchestrator.engine.run.members import switch_note
from orchestrator.errors import CannotCheck
from orchestrator.gates.wording import few
from orchestrator.journal import away
from orchestrator.packs import left_behind
from orchestrator.worktree import branches
from orchestrator.worktree.git import Git

_MARKS = {"done": "[x]", "active": "[>]", "pending": "[ ]", "skipped": "[-]", "failed": "[!]"}
_UNITS = {
    MERGED: "Units merged",
    BUILDING: "Units with an agent, in worktrees of their own",
    KEPT: "Units whose work is kept, and not merged yet",
    PENDING: "Units to come",
}
_STEPS_SHOWN = 40
OBSERVED = (
    "Observed only: the project's rules stop nothing, and there is no seal. "
    "`modegate show` lists what they would have stopped."
)


def report(run: str | None, as_json: bool) -> None:
    with Engine() as engine:
        row = engine.find(run)
        relay.catch_up(engine, row.id if row else None, warn)
        facts = facts_of(engine, row)
        if row and (absence := engine.absence(row)):
            warn(absence)
        if row and (packed := left_behind.caution(engine.home, row)):
            warn(packed)
        is_on = row and not (row.closed or row.paused)
        if row and is_on and (switch := switch_note(row.root, row.position.get("branch"))):
            warn(switch)
        if row and is_on and row.workflow and (unfinished := _half_done(row.root)):
            warn(unfinished)
        paused = [each.id for each in engine.paused_rows()]
        handed_over = away.described(engine.home, root=str(engine.root))
    if as_json:
        print_json(facts)
    elif row is None:
        say("No run is open here, so nothing is restricted.")
        say("Start one with `modegate start feature`, or set a mode with `modegate mode plan`.")
    else:
        show_status(facts)
    for id_ in () if as_json else paused:
        say(f"Run {id_} is paused, and restricts nothing. `modegate resume {id_}` puts it back.")
    for line in () if as_json or run else few(handed_over):
        say(line)


def _half_done(root: str) -> str | None:
    with suppress(CannotCheck):  # the folder may be gone, or not in git
        if found := branches.half_done(Git(Path(root))):
            files = f" Conflicts: {', '.join(few(found.conflicts))}." if found.conflicts else ""
            return f"{found.cause}. No gate runs until that is finished or undone.{files}"
    return None


def show_status(facts: dict[str, Any]) -> None:
    what = f"workflow {facts['workflow']}" if facts["workflow"] else "a bare mode"
    whose = f", for session {facts['session']} alone" if facts["session"] else ""
    say(f"Run {facts['run']}: {what}{whose}, {facts['state']}", bold=True)
    if facts.get("observed"):
        say(OBSERVED, "yellow")
    if facts["task"]:
        say(f"Task: {facts['task']}")
    for name, value in facts.get("inputs", {}).items():
        say(f"Input {name}: {brief(value)}")
    if facts["mode"]:
        say(f"Mode: {facts['mode']}")
    steps = facts["steps"]
    if len(steps) > _STEPS_SHOWN:
        done = sum(step["state"] in ("done", "skipped") for step in steps)
        say(f"{done} of {len(steps)} steps are done.")
        steps = [step for step in steps if step["state"] in ("active", "failed")]
    for step in steps:
        say(f"  {_MARKS[step['state']]} {step['name']}")
        for line in step_lines(step, skipped=step["state"] == "skipped"):
            say(f"        {line}")
        _show_units(step.get("units", {}), facts["run"])
        _show_gates([g for g in facts["gates"] if g["step"].partition("/")[0] == step["name"]])
    if not facts["workflow"]:
        _show_gates(facts["gates"])
    if "failure" in facts:
        say(facts["failure"], "red")
    if facts["waivers"]:
        say(f"Waived: {', '.join(facts['waivers'])}")
    for request in facts["requests"]:
        lead = "Waiting for you" if request["blocking"] else "You can approve"
        say(f"{lead} (request {request['id']}): {request['title']}", "yellow")
        if request.get("signed_by"):
            say(f"  Signed by: {', '.join(request['signed_by'])}")
        if "by" in request:
            say(f"  Signatures still needed: {request['still_needed']}")
    if any("by" in request for request in facts["requests"]):
        which = " --request ID" if len(facts["requests"]) > 1 else ""
        say(f"Read and answer with `modegate approve{which} --sign KEY` or `modegate reject`.")
    elif facts["requests"]:
        say("Read and answer with `modegate approve` or `modegate reject`.")


def _show_units(states: dict[str, str], run: str) -> None:
    for state, title in _UNITS.items():
        if units := [one_line(unit, 60) for unit in states if states[unit] == state]:
            say(f"        {title}: {', '.join(few(units))}")
    if {BUILDING, KEPT} & set(states.values()):
        say(f"        If no driver is at work, `modegate run --resume {run}` goes on from there.")


def _show_gates(gates: list[dict[str, Any]]) -> None:
    width = max([12, *(len(gate["gate"]) for gate in gates)])
    for gate in gates:
        result = f"{gate['status']}: {gate['summary']}" if gate["summary"] else gate["status"]
        unit = f" (unit {one_line(gate['unit'], 60)})" if "unit" in gate else ""
        say(f"        {gate['gate']:<{width}} {result or 'not checked yet'}{unit}")
