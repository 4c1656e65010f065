"""Setting up Codex."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from orchestrator.hosts.codex.adapter import EVENTS
from orchestrator.hosts.codex.trust import check_trust
from orchestrator.hosts.protocol import PROMPT, SERVER, START
from orchestrator.hosts.setup import command_lines, edits, hook_table, machine
from orchestrator.hosts.setup.edits import Edit, Settings, in_json, in_toml
from orchestrator.hosts.setup.installer import Finding, Installer

# What an agent types into a terminal that it has opened passes no hook.
TERMINALS = ("features", "unified_exec_tty")
# Codex cuts guidance at 2,500 tokens of four bytes each, and a character can take four bytes.
CONTEXT_TOKENS = 12_000
TESTED = "0.177.3"
REQUIREMENTS = Path("/etc/codex/requirements.toml")
OURS = "added by modegate init"
# An inline table cannot hold a comment, so in that case this line marks the setting as ours.
OURS_LINE = f"# {'.'.join(TERMINALS)} was {OURS}\n"
# Codex fails the handler if a listed field is absent, so `agent_id` cannot be listed. The server
# recognises a subagent by its thread id instead.
RESIDENT_FIELDS = (
    *("hook_event_name", "session_id", "cwd", "turn_id", "transcript_path"),
    *("tool_name", "tool_input", "tool_use_id"),
)


class Codex(Installer):
    name = "codex"
    program = "codex"
    folder = ".codex"
    next_steps = (
        "Codex runs no hook until you trust it. Start `codex` here, trust the folder, and approve "
        "Modegate's hooks under `/hooks`. Then type `modegate mode plan` as a message."
    )
    can_be_resident = True
    sandbox_clash = "bubblewrap cannot start inside Codex's own sandbox, so shell commands fail"

    def user_folder(self) -> Path:
        return Path(os.environ.get("CODEX_HOME") or Path.home() / self.folder)

    @property
    def _hooks(self) -> Path:
        return self.settings_folder() / "hooks.json"

    @property
    def _config(self) -> Path:
        return self.settings_folder() / "config.toml"

    def edits(self) -> list[Edit]:
        return [self._hooks_edit(), self._config_edit()]

    def _hooks_edit(self) -> Edit:
        private = self.project.may_keep_private(self._hooks)
        handlers = hook_table.command_handlers(
            EVENTS, command_lines.hook_command(self.name, private)
        )
        for event, kind in EVENTS.items():
            if kind in (START, PROMPT):
                handlers[event]["additionalContextLimit"] = CONTEXT_TOKENS
        if self.project.resident:
            before = handlers["PreToolUse"]
            handlers["PreToolUse"] = hook_table.resident_handler(before, self.name, RESIDENT_FIELDS)
        add = in_json(lambda settings: hook_table.set_handlers(settings, handlers))
        remove = in_json(lambda settings: hook_table.set_handlers(settings, {}))
        return Edit(self._hooks, "hooks", add, remove, private)

    def _config_edit(self) -> Edit:
        private = not command_lines.is_on_path() and self.project.may_keep_private(self._config)
        program, *arguments = command_lines.server_command(private)
        entry = {
            "command": program,
            "args": arguments,
            "env_vars": list(command_lines.NEEDED_VARIABLES),  # it passes on almost no others
            "required": True,  # otherwise a session begins before the tool is there
            "startup_timeout_sec": 60,
            "tool_timeout_sec": 3600,
            "default_tools_approval_mode": "approve",
        }

        def add_server(settings: Settings) -> None:
            for key, value in entry.items():
                edits.put(settings, "mcp_servers", SERVER, key, value=value)

        def add(text: str) -> str:
            served = in_toml(add_server)(text)
            text = in_toml(_forbid_terminals)(served)
            return text if text == served or OURS in text else OURS_LINE + text

        def remove(text: str) -> str:
            if OURS in text:
                unmarked = text.replace(OURS_LINE, "")
                text = in_toml(lambda settings: edits.drop(settings, *TERMINALS))(unmarked)
            return in_toml(lambda settings: edits.drop(settings, "mcp_servers", SERVER))(text)

        what = "the mode tool, and no terminals for the agent"
        return Edit(self._config, what, add, remove, private)

    def installed_hook(self) -> str | None:
        event = "SessionStart" if self.is_resident() else "PreToolUse"
        return hook_table.handler_for(edits.load(self._hooks), event).get("command")

    def is_resident(self) -> bool:
        return "server" in hook_table.handler_for(edits.load(self._hooks), "PreToolUse")

    def installed_server(self) -> list[str] | None:
        return edits.server_command(self._config, "mcp_servers", SERVER)

    def payload_for_write(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        patch = f"*** Begin Patch\n*** Add File: {file}\n+x\n*** End Patch\n"
        call = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
        return {"hook_event_name": "PreToolUse", "session_id": session, "cwd": str(folder), **call}

    def findings(self) -> Iterator[Finding]:
        if not self.installed_hook():
            return
        yield from hook_table.check_table(edits.load(self._hooks), EVENTS, self.repair())
        yield check_trust(self.project, self._hooks, self.user_folder())
        yield from _check_requirements()
        lacks = "older ones may not tell the hook a command's `workdir`, so its paths are misjudged"
        yield from machine.check_version(self.program, TESTED, lacks)
        start = hook_table.handler_for(edits.load(self._hooks), "SessionStart")
        if start and "additionalContextLimit" not in start:
            detail = "Codex will cut long guidance that is not in Latin letters"
            yield Finding("guidance", "warning", detail, self.repair())
        if edits.get(edits.load(self._config), *TERMINALS) is not False:
            detail = "an agent can open a terminal, and no hook sees what it types there"
            fix = "Set `unified_exec_tty = false` under [features] in .codex/config.toml."
            yield Finding("terminals", "warning", detail, fix)


def _check_requirements() -> Iterator[Finding]:
    required = edits.load(REQUIREMENTS)
    causes = {
        "allow_managed_hooks_only": required.get("allow_managed_hooks_only"),
        "features.hooks = false": edits.get(required, "features", "hooks") is False,
    }
    for cause in filter(causes.get, causes):
        detail = f"`{cause}` in {REQUIREMENTS} switches our hook off"
        yield Finding("managed", "failed", detail, machine.ASK_ADMINISTRATOR)


def _forbid_terminals(settings: Settings) -> None:
    if edits.get(settings, *TERMINALS) is None:
        edits.put(settings, *TERMINALS, value=tomlkit.item(False).comment(OURS))


INSTALLER = Codex
