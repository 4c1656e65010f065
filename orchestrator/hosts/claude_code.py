"""Claude Code's adapter. It never answers `allow`, which would skip the host's own prompt (G9)."""

from __future__ import annotations

import os

from orchestrator.hosts.common_format import MODE_TOOL, SHARED_EVENTS, read_fields, write_answer
from orchestrator.hosts.protocol import CALL, HEARD, RAN, START

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload

EVENTS = {
    **SHARED_EVENTS,
    "PostToolUse": RAN,
    "PostToolUseFailure": RAN,
    "PostToolBatch": HEARD,
}
BOOKKEEPING = (
    *("CronDelete", "CronList", "EnterPlanMode", "ExitPlanMode", "ListAgents", "ReportFindings"),
    *("BashOutput", "KillShell", "TaskOutput", "TaskStop", "StructuredOutput"),
)
TOOLS = {
    MODE_TOOL: "mode",
    "Read": "read_file",
    "Write": "write_file",
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit"), "edit_file"),
    **dict.fromkeys(("Bash", "Monitor"), "bash"),
    "Grep": "grep",
    "Glob": "glob",
    "WebFetch": "web_fetch",
    "WebSearch": "web_search",
    **dict.fromkeys(("Agent", "Task", "SendMessage"), "delegate"),
    "Skill": "load_skill",
    "ToolSearch": "tool_search",
    "AskUserQuestion": "ask_user",
    **dict.fromkeys(("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"), "todo"),
    **dict.fromkeys(BOOKKEEPING, "bookkeeping"),
}
# Tools whose text can come back as a prompt, where it looks just like one that was typed.
SCHEDULERS = ("CronCreate", "ScheduleWakeup", "SendMessage")
# The host's own commands that also reach the prompt hook.
OWN_COMMANDS = ("debug", "review")
# In each command file that `init` writes.
COMMAND_MARK = "Written by `modegate init`"

write = write_answer


def read(event: Event, environ: Mapping[str, str]) -> None:
    read_fields(event, TOOLS)
    event.project_dir = environ.get("CLAUDE_PROJECT_DIR")
    event.can_ask = event.optional("permission_mode") != "dontAsk"
    event.process = environ.get("CLAUDE_PID", "")
    if event.kind == START and not event.agent:
        event.window = event.process
        event.cleared = event.optional("source") == "clear"
    if event.native == "PowerShell":
        # The analysis reads bash. With no command to read, this is text that could do anything.
        event.tool, event.input = "bash", {"script": event.input.get("command")}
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
