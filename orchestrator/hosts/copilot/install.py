"""Setting up Copilot CLI."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.hosts.copilot.adapter import EVENTS, HOOK_FILE, user_folder
from orchestrator.hosts.protocol import SERVER, TIMEOUTS
from orchestrator.hosts.setup import command_lines, edits
from orchestrator.hosts.setup.edits import Edit
from orchestrator.hosts.setup.installer import Finding, Installer

TOOL_MILLISECONDS = 3_600_000


class Copilot(Installer):
    name = "copilot"
    program = "copilot"
    folder = ".github/copilot"
    next_steps = (
        "Start `copilot` here and trust the folder. Then type `modegate mode plan` as a message."
    )

    def user_folder(self) -> Path:
        return Path(user_folder(os.environ))

    @property
    def _hooks(self) -> Path:
        return self.settings_folder(".github") / HOOK_FILE

    @property
    def _servers(self) -> Path:
        name = "mcp-config.json" if self.project.user else "mcp.json"
        return self.settings_folder(".github") / name

    def edits(self) -> list[Edit]:
        private = self.project.may_keep_private(self._hooks)
        command = command_lines.hook_command(self.name, private)
        hooks = {
            event: [{"type": "command", "bash": command, "timeoutSec": TIMEOUTS[kind]}]
            for event, kind in EVENTS.items()
        }
        text = json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"
        mark = f"modegate hook {self.name}"
        return [edits.whole_file(self._hooks, "hooks", text, mark, private), self._server()]

    def _server(self) -> Edit:
        private = self.project.may_keep_private(self._servers)
        program, *arguments = command_lines.server_command(private)
        entry = {
            "command": program,
            "args": arguments,
            "tools": ["*"],
            "timeout": TOOL_MILLISECONDS,
        }
        return edits.server_entry(self._servers, entry, private)

    def installed_hook(self) -> str | None:
        handlers = edits.listed(edits.load(self._hooks), "hooks", "PreToolUse")
        commands = (edits.get(each, "bash") for each in handlers if not edits.get(each, "matcher"))
        return next(filter(None, commands), None)

    def installed_server(self) -> list[str] | None:
        return edits.server_command(self._servers, "mcpServers", SERVER)

    def payload_for_write(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        call = {"tool_name": "Write", "tool_input": {"path": str(folder / file)}}
        return {"hook_event_name": "PreToolUse", "session_id": session, "cwd": str(folder), **call}

    def findings(self) -> Iterator[Finding]:
        if not self.installed_hook():
            return
        hooks = edits.load(self._hooks)
        if missing := [event for event in EVENTS if not edits.listed(hooks, "hooks", event)]:
            yield Finding("events", "failed", f"no hook for {', '.join(missing)}", self.repair())
        own = self.project.root / self.folder
        user = [self.user_folder() / name for name in ("settings.json", "config.json")]
        for path in (self._hooks, own / "settings.json", own / "settings.local.json", *user):
            if _load(path).get("disableAllHooks"):
                fix = f"Remove `disableAllHooks` from {path}."
                yield Finding("trust", "failed", "all hooks are turned off", fix)
        trusted = [
            Path(str(f)) for path in user for f in edits.listed(_load(path), "trustedFolders")
        ]
        if self.project.user or any(map(self.project.root.is_relative_to, trusted)):
            yield Finding("trust", "ok", "Copilot CLI loads the hook in this folder")
        else:
            detail = "Copilot CLI does not trust this folder, so it runs no hook here"
            yield Finding("trust", "failed", detail, "Start `copilot` here, and trust the folder.")


def _load(path: Path) -> dict[str, Any]:
    """Copilot CLI begins its own files with lines of comment."""
    try:
        return dict(json.loads(re.sub(r"(?m)^\s*//.*", "", edits.read(path))))
    except (ValueError, TypeError):
        return {}


INSTALLER = Copilot
