"""Setting up Claude Code.

Hooks go in `settings.local.json`: it is not meant to be committed, and unlike `settings.json`
it also holds for a session started in a subfolder or in another worktree.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from orchestrator.errors import BadInput
from orchestrator.hosts.claude_code.adapter import (
    COMMAND_MARK,
    EVENTS,
    OWN_COMMANDS,
    PROCESS_VARIABLE,
)
from orchestrator.hosts.claude_code.managed import check_managed, check_mods
from orchestrator.hosts.common_format import MODE_TOOL
from orchestrator.hosts.hook.after_call import shell_skip
from orchestrator.hosts.protocol import AFTER_BATCH, AFTER_CALL, CALL, SERVER
from orchestrator.hosts.setup import command_lines, edits, hook_table, machine
from orchestrator.hosts.setup.edits import Edit, Settings, in_json
from orchestrator.hosts.setup.installer import Finding, Installer, offered_commands
from orchestrator.hosts.setup.project import Project
from orchestrator.worktree import checkout

# Commands that the host answers itself, before any hook. A file of ours would only hide them.
BUILT_IN = (*OWN_COMMANDS, "clear", "compact", "config", "exit", "help", "init", "model", "plan")
RESIDENT_FIELDS = (
    *("hook_event_name", "session_id", "cwd", "agent_id", "agent_type", "permission_mode"),
    *("tool_name", "tool_input", "tool_use_id"),
)
# Claude Code waits only 5 seconds for a server, and ours can take longer on a busy machine.
# The odd figure lets `uninstall` tell our setting from one that the user made.
SERVER_WAIT, WAIT_MILLISECONDS = ("env", "MCP_CONNECT_TIMEOUT_MS"), "29999"
COMMAND_FILE = """\
---
description: {description}
disable-model-invocation: true
---

<!-- {mark}, so that Claude Code passes this command to Modegate's hook. -->

The person typed `/{name} $ARGUMENTS`. Follow the note that Modegate added to this message.
If there is none, the command had no effect: say so, and suggest `modegate doctor`.
"""


class ClaudeCode(Installer):
    name = "claude-code"
    program = "claude"
    folder = ".claude"
    next_steps = "Start a new session in this folder, then type `/mode plan`."
    can_be_resident = True

    def user_folder(self) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / self.folder)

    @property
    def _local(self) -> Path:
        name = "settings.json" if self.project.user else "settings.local.json"
        return self.settings_folder() / name

    @property
    def _servers(self) -> Path:
        if not self.project.user:
            return self.project.root / ".mcp.json"
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")

    def edits(self) -> list[Edit]:
        return [self._settings(), self._server(), *self._commands()]

    def _settings(self) -> Edit:
        private = self.project.user or not checkout.tracks(self.project.root, self._local)
        handlers = hook_table.command_handlers(
            EVENTS, command_lines.hook_command(self.name, private)
        )
        for event, kind in EVENTS.items():
            if self.project.resident and kind in (CALL, AFTER_CALL, AFTER_BATCH):
                handler = hook_table.resident_handler(handlers[event], self.name, RESIDENT_FIELDS)
                handlers[event] = handler
            elif kind in (AFTER_CALL, AFTER_BATCH) and private and os.name == "posix":
                handlers[event]["command"] = (
                    shell_skip(PROCESS_VARIABLE) + handlers[event]["command"]
                )
        line = command_lines.quoted(
            [*(command_lines.launcher() if private else ["modegate"]), "status", "--prompt"]
        )

        def add(settings: Settings) -> None:
            hook_table.set_handlers(settings, handlers)
            edits.include(settings, "enabledMcpjsonServers", item=SERVER)
            edits.include(settings, "permissions", "allow", item=MODE_TOOL)
            if not any(edits.get(edits.load(path), *SERVER_WAIT) for path in self._sources()):
                edits.put(settings, *SERVER_WAIT, value=WAIT_MILLISECONDS)
            if _has_our_status_line(settings) or not self._setting("statusLine"):
                settings["statusLine"] = {"type": "command", "command": line, "refreshInterval": 2}

        def remove(settings: Settings) -> None:
            hook_table.set_handlers(settings, {})
            edits.exclude(settings, "enabledMcpjsonServers", item=SERVER)
            edits.exclude(settings, "permissions", "allow", item=MODE_TOOL)
            if edits.get(settings, *SERVER_WAIT) == WAIT_MILLISECONDS:
                edits.drop(settings, *SERVER_WAIT)
            if _has_our_status_line(settings):
                del settings["statusLine"]

        return Edit(self._local, "hooks and settings", in_json(add), in_json(remove), private)

    def _server(self) -> Edit:
        private = not command_lines.is_on_path() and self.project.may_keep_private(self._servers)
        program, *arguments = command_lines.server_command(private)
        entry = {"command": program, "args": arguments, "alwaysLoad": True}
        return edits.server_entry(self._servers, entry, private)

    def _commands(self) -> Iterator[Edit]:
        """A file for each `/command`, as the interactive screen drops one that has none."""
        folder = self.settings_folder() / "commands"
        wanted = offered_commands(self.project)
        for name in sorted({*wanted, *(path.stem for path in folder.glob("*.md"))}):
            text = ""  # for a mode that has gone since the last `init`
            if name in wanted and name not in BUILT_IN:
                text = COMMAND_FILE.format(name=name, description=wanted[name], mark=COMMAND_MARK)
            yield edits.whole_file(folder / f"{name}.md", f"/{name}", text, COMMAND_MARK)

    def _sources(self) -> list[Path]:
        """The files that Claude Code reads here, the one that wins first."""
        here, main = self.project.root / self.folder, self.project.worktrees()[0] / self.folder
        local = [folder / "settings.local.json" for folder in (here, main)]
        return [*local, here / "settings.json", self.user_folder() / "settings.json"]

    def _setting(self, key: str) -> Any:
        values = (edits.load(path).get(key) for path in self._sources())
        return next((value for value in values if value is not None), None)

    def _settings_with_hook(self) -> Settings:
        sources = map(edits.load, [self._local] if self.project.user else self._sources()[:2])
        return next((s for s in sources if hook_table.handler_for(s, "PreToolUse")), {})

    def installed_hook(self) -> str | None:
        event = "SessionStart" if self.is_resident() else "PreToolUse"
        return hook_table.handler_for(self._settings_with_hook(), event).get("command")

    def is_resident(self) -> bool:
        return "server" in hook_table.handler_for(self._settings_with_hook(), "PreToolUse")

    def inherited_from(self) -> Path | None:
        main = self.project.worktrees()[0]
        with suppress(BadInput):  # The host runs no hook from settings that it cannot read.
            if main != self.project.root and ClaudeCode(Project(main)).installed_hook():
                return main
        return None

    def installed_server(self) -> list[str] | None:
        return edits.server_command(self._servers, "mcpServers", SERVER)

    def payload_for_write(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        call = {"tool_name": "Write", "tool_input": {"file_path": str(folder / file)}}
        return {"hook_event_name": "PreToolUse", "session_id": session, "cwd": str(folder), **call}

    def findings(self) -> Iterator[Finding]:
        if hooked := self._settings_with_hook():
            yield from hook_table.check_table(hooked, EVENTS, self.repair())
        yield from check_managed(self.user_folder())
        yield from check_mods(self.user_folder(), self.project.root)
        lacks = "older ones run a call whose hook could not start or timed out"
        yield from machine.check_version(self.program, "2.1.295", lacks)
        if self._setting("disableAllHooks"):
            fix = "Remove `disableAllHooks` from Claude Code's settings."
            yield Finding("trust", "failed", "all hooks are turned off", fix)
        if SERVER in (self._setting("disabledMcpjsonServers") or ()):
            fix = f"Remove `{SERVER}` from `disabledMcpjsonServers` in Claude Code's settings."
            yield Finding("trust", "failed", "the mode tool is turned off", fix)
        for path in dict.fromkeys(self._sources()):  # a denial in any of them wins
            for rule in edits.listed(edits.load(path), "permissions", "deny"):
                if rule == f"mcp__{SERVER}" or fnmatchcase(MODE_TOOL, str(rule)):
                    fix = f"Remove `{rule}` from `permissions.deny` in {path}."
                    yield Finding("trust", "failed", "the mode tool is denied", fix)


def _has_our_status_line(settings: Settings) -> bool:
    command = str(edits.get(settings, "statusLine", "command")).replace('"', "").replace("'", "")
    return command == "modegate status --prompt" or command.endswith("launch.py status --prompt")


INSTALLER = ClaudeCode
