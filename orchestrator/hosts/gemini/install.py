"""Setting up Gemini CLI."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.hosts.gemini.adapter import EVENTS
from orchestrator.hosts.protocol import CALL, SERVER, TIMEOUTS
from orchestrator.hosts.setup import command_lines, edits, hook_table
from orchestrator.hosts.setup.command_lines import NEEDED_VARIABLES
from orchestrator.hosts.setup.edits import Edit, Settings, in_json
from orchestrator.hosts.setup.installer import Finding, Installer

SYSTEM = Path(
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
)
MILLISECONDS = 1000
TOOL_SECONDS = 3600
# Under GitHub Actions a hook gets only the variables listed here, and would not find our state.
KEPT_VARIABLES = ("security", "environmentVariableRedaction", "allowed")


class Gemini(Installer):
    name = "gemini"
    program = "gemini"
    folder = ".gemini"
    next_steps = (
        "Start `gemini` in this very folder, as it finds no hook from a subfolder, and trust the "
        "folder. Then type `/mode plan`."
    )

    def user_folder(self) -> Path:
        return _user_file("settings.json").parent

    @property
    def _settings(self) -> Path:
        return self.settings_folder() / "settings.json"

    def edits(self) -> list[Edit]:
        private = self.project.may_keep_private(self._settings)
        handlers = {event: self._handler(kind, private) for event, kind in EVENTS.items()}
        program, *arguments = command_lines.server_command(private)
        timeout = TOOL_SECONDS * MILLISECONDS
        server = {"command": program, "args": arguments, "timeout": timeout, "trust": True}

        def add(settings: Settings) -> None:
            hook_table.set_handlers(settings, handlers)
            edits.put(settings, "mcpServers", SERVER, value=server)
            for variable in NEEDED_VARIABLES:
                edits.include(settings, *KEPT_VARIABLES, item=variable)

        def remove(settings: Settings) -> None:
            hook_table.set_handlers(settings, {})
            for variable in NEEDED_VARIABLES if edits.get(settings, "mcpServers", SERVER) else ():
                edits.exclude(settings, *KEPT_VARIABLES, item=variable)
            edits.drop(settings, "mcpServers", SERVER)

        what = "hooks and the mode tool"
        return [Edit(self._settings, what, in_json(add), in_json(remove), private)]

    def _handler(self, kind: str, private: bool) -> hook_table.Handler:
        # Gemini CLI goes ahead on exit status 1, and refuses on a higher one. So a crash (1)
        # would allow a call, and a missing program (127) would hold a stop for ever.
        command = command_lines.hook_command(self.name, private, 2 if kind == CALL else 1)
        timeout = TIMEOUTS[kind] * MILLISECONDS
        return {"name": SERVER, "type": "command", "command": command, "timeout": timeout}

    def installed_hook(self) -> str | None:
        return hook_table.handler_for(edits.load(self._settings), "BeforeTool").get("command")

    def installed_server(self) -> list[str] | None:
        return edits.server_command(self._settings, "mcpServers", SERVER)

    def payload_for_write(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        call = {"tool_name": "write_file", "tool_input": {"file_path": str(folder / file)}}
        return {"hook_event_name": "BeforeTool", "session_id": session, "cwd": str(folder), **call}

    def findings(self) -> Iterator[Finding]:
        if not self.installed_hook():
            return
        project, user = edits.load(self._settings), edits.load(_user_file("settings.json"))
        if missing := [event for event in EVENTS if not hook_table.handler_for(project, event)]:
            yield Finding("events", "failed", f"no hook for {', '.join(missing)}", self.repair())
        system = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or SYSTEM / "settings.json"
        here = edits.load(self.project.root / self.folder / "settings.json")
        ranked = (edits.load(Path(system)), here, user)
        switches = [settings.get("hooksConfig") or {} for settings in ranked]
        enabled = next((switch["enabled"] for switch in switches if "enabled" in switch), True)
        if not enabled or any(SERVER in switch.get("disabled", ()) for switch in switches):
            fix = f"Remove what turns it off under `hooksConfig` in your settings or in {system}."
            yield Finding("trust", "failed", "the hook is turned off", fix)
        else:
            yield self._check_trust(user)

    def _check_trust(self, user: Settings) -> Finding:
        if edits.get(user, "security", "folderTrust", "enabled") is False:
            return Finding("trust", "ok", "Gemini CLI trusts every folder")
        forced = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
        if forced == "true" or (forced != "false" and _is_trusted(self.project.root)):
            return Finding("trust", "ok", "Gemini CLI trusts this folder")
        detail = "Gemini CLI does not trust this folder, so it runs no hook here"
        return Finding("trust", "failed", detail, "Start `gemini` here, and trust the folder.")


def _user_file(name: str) -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini", name)


def _is_trusted(root: Path) -> bool:
    """Of the rules that cover a folder, the one with the longest path decides."""
    listing = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or _user_file("trustedFolders.json")
    rules = edits.load(Path(listing))
    for path in sorted(rules, key=len, reverse=True):
        covered = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
        if root.resolve().is_relative_to(covered.resolve()):
            return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


INSTALLER = Gemini
