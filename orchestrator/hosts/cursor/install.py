"""Setting up Cursor."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.hosts.cursor.adapter import INSTALLED
from orchestrator.hosts.protocol import CALL, SERVER, TIMEOUTS
from orchestrator.hosts.setup import command_lines, edits
from orchestrator.hosts.setup.edits import Edit, Settings, in_json
from orchestrator.hosts.setup.hook_table import is_ours
from orchestrator.hosts.setup.installer import Finding, Installer


class Cursor(Installer):
    name = "cursor"
    program = "cursor-agent"
    folder = ".cursor"
    next_steps = (
        "Trust the workspace, and turn the `modegate` MCP server on. Modegate is untested with "
        "Cursor, so run `modegate mode plan` and see that an edit is refused."
    )

    @property
    def _hooks(self) -> Path:
        return self.settings_folder() / "hooks.json"

    @property
    def _servers(self) -> Path:
        return self.settings_folder() / "mcp.json"

    def edits(self) -> list[Edit]:
        private = self.project.may_keep_private(self._hooks)

        def add(settings: Settings) -> None:
            settings.setdefault("version", 1)
            for event, kind in INSTALLED.items():
                # Cursor refuses a call only on status 2. Its `failClosed` would refuse silence too.
                command = command_lines.hook_command(self.name, private, 2 if kind == CALL else 1)
                ours = {"command": command, "timeout": TIMEOUTS[kind]}
                edits.put(settings, "hooks", event, value=[*_others(settings, event), ours])

        def remove(settings: Settings) -> None:
            for event in INSTALLED:
                edits.put(settings, "hooks", event, value=_others(settings, event))
                if not settings["hooks"][event]:
                    edits.drop(settings, "hooks", event)
            if [*settings] == ["version"]:
                settings.clear()

        return [Edit(self._hooks, "hooks", in_json(add), in_json(remove), private), self._server()]

    def _server(self) -> Edit:
        private = self.project.may_keep_private(self._servers)
        program, *arguments = command_lines.server_command(private)
        return edits.server_entry(self._servers, {"command": program, "args": arguments}, private)

    def _handler(self, event: str) -> dict[str, Any]:
        handlers = edits.listed(edits.load(self._hooks), "hooks", event)
        return next((each for each in handlers if is_ours(each) and not each.get("matcher")), {})

    def installed_hook(self) -> str | None:
        return self._handler("preToolUse").get("command")

    def installed_server(self) -> list[str] | None:
        return edits.server_command(self._servers, "mcpServers", SERVER)

    def payload_for_write(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        return {
            "hook_event_name": "preToolUse",
            "conversation_id": session,
            "workspace_roots": [str(folder)],
            "tool_name": "Write",
            "tool_input": {"file_path": str(folder / file)},
        }

    def findings(self) -> Iterator[Finding]:
        if not self.installed_hook():
            return
        if missing := [event for event in INSTALLED if not self._handler(event)]:
            yield Finding("events", "failed", f"no hook for {', '.join(missing)}", self.repair())
        detail = "Modegate follows Cursor's documented hooks, and is untested with Cursor itself"
        yield Finding("version", "warning", detail, "In plan mode, see that an edit is refused.")


def _others(settings: Settings, event: str) -> list[Any]:
    return [each for each in edits.listed(settings, "hooks", event) if not is_ours(each)]


INSTALLER = Cursor
