"""The `mode` tool: the description and schema that a model sees, and how a call is made."""

from collections.abc import Callable
from typing import Any

from orchestrator.engine.run.members import Caller

DESCRIPTION = """\
Modegate's modes and workflows. The active mode decides which tools you may use, and only this \
tool changes it. Modegate runs the gates itself, which can take minutes; if a call times out, make \
the same call again to get its result.
- current: the mode, its rules and gates, and where you can go next
- list: the modes and workflows
- set (name): move to a mode or step, once this one's gates pass
- clear: leave the mode, or finish the workflow from its last step
- start (name, task, inputs): begin a workflow
- submit (name, artifact): deliver a plan, verdict, reproduction, answer or output
- verify: run this step's gates without moving
- diff (optional name: a path): the run's change since its base, committed or not
- load (name): read a skill, agent brief or context file"""
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "operation": {
            "type": "string",
            "enum": [
                "current",
                "list",
                "set",
                "clear",
                "start",
                "submit",
                "verify",
                "load",
                "diff",
            ],
        },
        "name": {"type": "string", "description": "What the operation acts on."},
        "task": {"type": "string", "description": "What the workflow is to achieve."},
        "inputs": {
            "type": "object",
            "description": "The workflow's inputs, by name. Operation list gives them.",
            "additionalProperties": True,
        },
        "artifact": {
            "type": "object",
            "description": "The work to submit. The mode's guidance gives its shape.",
            "additionalProperties": True,
        },
    },
    "required": ["operation"],
}


def call_as(
    caller: Caller, arguments: dict[str, Any], home: str, progress: Callable[[str], None]
) -> dict[str, Any]:
    # Imported here to keep the server's start short, because the session waits for it.
    from orchestrator.audit.relay import call_mode_tool
    from orchestrator.hosts.hook.lifecycle import engine_for

    with engine_for(caller, home, progress=progress) as engine:
        return call_mode_tool(engine, caller, arguments)
