"""Claude Code's adapter. It never answers `allow`, which would skip the host's own prompt (G9)."""

from __future__ import annotations

import os

from orchestrator.hosts.claude_code import TRAITS
from orchestrator.hosts.common_format import SHARED_EVENTS, read_fields, write_answer
from orchestrator.hosts.protocol import AFTER_BATCH, AFTER_CALL, CALL, START
from orchestrator.policy.tool_names import CLAUDE_CODE_NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload

EVENTS = {
    **SHARED_EVENTS,
    "PostToolUse": AFTER_CALL,
    "PostToolUseFailure": AFTER_CALL,
    "PostToolBatch": AFTER_BATCH,
}
# Tools whose text can come back as a prompt, where it looks just like one that was typed.
SCHEDULERS = ("CronCreate", "ScheduleWakeup", "SendMessage")
# The host's own commands that also reach the prompt hook.
OWN_COMMANDS = ("debug", "review")
PROCESS_VARIABLE = "CLAUDE_PID"
# Every command file that `init` writes contains this.
COMMAND_MARK = "Written by `modegate init`"

write = write_answer


def read(event: Event, environ: Mapping[str, str]) -> None:
    read_fields(event, CLAUDE_CODE_NAMES)
    event.project_dir = environ.get(TRAITS.project_variable)
    event.can_ask = event.optional("permission_mode") != "dontAsk"
    event.process = environ.get(PROCESS_VARIABLE, "")
    if event.kind == START and not event.agent:
        event.window = event.process
        event.cleared = event.optional("source") == "clear"
    if event.native == "PowerShell":
        # We can analyse only bash. A call with no `command` counts as able to do anything.
        event.tool, event.input = "bash", {"script": event.input.get("command")}
    elif event.native == "ReadMcpResourceTool":
        event.tool = f"mcp__{event.input.get('server')}__read_resource"
    elif event.native == "ExitWorktree" and event.input.get("discard_changes"):
        event.tool = event.native  # it deletes work, so the mode must allow it
    if event.kind == CALL and event.native in SCHEDULERS:
        event.scheduled = _texts(event.input)
    for task in event.payload.get("session_crons") or ():
        event.scheduled += _texts(task)


def _texts(arguments: Payload) -> list[str]:
    return [value for value in arguments.values() if isinstance(value, str)]


def has_command(name: str, event: Event) -> bool:
    folders = (event.project_dir or event.cwd, os.path.expanduser("~"))
    files = (f"commands/{name}.md", f"skills/{name}/SKILL.md")
    paths = (os.path.join(folder, ".claude", file) for folder in folders for file in files)
    return name in OWN_COMMANDS or any(os.path.isfile(p) and not is_ours(p) for p in paths)


def is_ours(command_file: str) -> bool:
    with open(command_file, "rb") as file:
        return COMMAND_MARK.encode() in file.read()
