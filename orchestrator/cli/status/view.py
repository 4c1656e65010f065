"""Where a run stands, as a person reads it. It must not import typer, which is slow to load."""

from typing import Any

from orchestrator.cli.output import print_json, say, warn
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.status import summary

_MARKS = {"done": "[x]", "active": "[>]", "pending": "[ ]"}
_STEPS_SHOWN = 40


def report(run: str | None, as_json: bool) -> None:
    with Engine() as engine:
        row = engine.find(run)
        facts = summary(engine.ledger.load(row.id) if row else None)
        if row and (absence := engine.absence(row)):
            warn(absence)
    if as_json:
        print_json(facts)
    elif row is None:
        say("No run is open here, so nothing is restricted.")
        say("Start one with `modegate start feature`, or set a mode with `modegate mode plan`.")
    else:
        show_status(facts)


def show_status(facts: dict[str, Any]) -> None:
    what = f"workflow {facts['workflow']}" if facts["workflow"] else "a bare mode"
    whose = f", for session {facts['session']} alone" if facts["session"] else ""
    say(f"Run {facts['run']}: {what}{whose}, {facts['state']}", bold=True)
    if facts["task"]:
        say(f"Task: {facts['task']}")
    if facts["mode"]:
        say(f"Mode: {facts['mode']}")
    steps = facts["steps"]
    if len(steps) > _STEPS_SHOWN:
        say(f"{sum(step['state'] == 'done' for step in steps)} of {len(steps)} steps are done.")
        steps = [step for step in steps if step["state"] == "active"]
    for step in steps:
        say(f"  {_MARKS[step['state']]} {step['name']}")
        _show_gates([g for g in facts["gates"] if g["step"].partition("/")[0] == step["name"]])
    if not facts["workflow"]:
        _show_gates(facts["gates"])
    if facts["waivers"]:
        say(f"Waived: {', '.join(facts['waivers'])}")
    for request in facts["requests"]:
        lead = "Waiting for you" if request["blocking"] else "You can approve"
        say(f"{lead} (request {request['id']}): {request['title']}", "yellow")
    if facts["requests"]:
        say("Read and answer with `modegate approve` or `modegate reject`.")


def _show_gates(gates: list[dict[str, Any]]) -> None:
    for gate in gates:
        result = f"{gate['status']}: {gate['summary']}" if gate["summary"] else gate["status"]
        say(f"        {gate['gate']:<13}{result or 'not checked yet'}")
