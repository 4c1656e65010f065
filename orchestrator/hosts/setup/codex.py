"""Setting up Codex."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from orchestrator.hosts.codex import EVENTS
from orchestrator.hosts.protocol import SERVER
from orchestrator.hosts.setup import edits, hook_table, site
from orchestrator.hosts.setup.codex_trust import check_trust
from orchestrator.hosts.setup.edits import Edit, Settings, in_json, in_toml
from orchestrator.hosts.setup.installer import Finding, Installer

# Codex gives a server almost no environment. These find our state, and the gates' programs.
FORWARDED = (
    *("MODEGATE_HOME", "MODEGATE_RUN", "MODEGATE_SESSION", "MODEGATE_STEP"),
    *("XDG_CONFIG_HOME", "XDG_STATE_HOME", "VIRTUAL_ENV", "PYTHONPATH"),
)
# What an agent types into a terminal that it has opened passes no hook.
TERMINALS = ("features", "unified_exec_tty")
OURS = "added by modegate init"
# An inline table cannot hold a comment, so there the mark takes a line of its own.
OURS_LINE = f"# {'.'.join(TERMINALS)} was {OURS}\n"
# A field that is absent fails the handler, so a subagent is known by its thread instead.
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

    @property
    def _hooks(self) -> Path:
        return self.site.root / ".codex/hooks.json"

    @property
    def _config(self) -> Path:
        return self.site.root / ".codex/config.toml"

    def edits(self) -> list[Edit]:
        return [self._hooks_edit(), self._config_edit()]

    def _hooks_edit(self) -> Edit:
        private = self.site.may_keep_private(self._hooks)
        handlers = hook_table.command_handlers(EVENTS, site.hook_command(self.name, private))
        if self.site.resident:
            before = handlers["PreToolUse"]
            handlers["PreToolUse"] = hook_table.resident_handler(before, self.name, RESIDENT_FIELDS)
        add = in_json(lambda settings: hook_table.set_handlers(settings, handlers))
        remove = in_json(lambda settings: hook_table.set_handlers(settings, {}))
        return Edit(self._hooks, "hooks", add, remove, private)

    def _config_edit(self) -> Edit:
        private = not site.is_on_path() and self.site.may_keep_private(self._config)
        program, *arguments = site.server_command(private)
        entry = {
            "command": program,
            "args": arguments,
            "env_vars": list(FORWARDED),
            "required": True,  # or a session would begin before the tool is there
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

    def write_payload(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        patch = f"*** Begin Patch\n*** Add File: {file}\n+x\n*** End Patch\n"
        call = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
        return {"hook_event_name": "PreToolUse", "session_id": session, "cwd": str(folder), **call}

    def findings(self) -> Iterator[Finding]:
        if not self.installed_hook():
            return
        yield from hook_table.check_table(edits.load(self._hooks), EVENTS, self.repair())
        yield check_trust(self.site, self._hooks)
        if edits.get(edits.load(self._config), *TERMINALS) is not False:
            detail = "an agent can open a terminal, and no hook sees what it types there"
            fix = "Set `unified_exec_tty = false` under [features] in .codex/config.toml."
            yield Finding("terminals", "warning", detail, fix)


def _forbid_terminals(settings: Settings) -> None:
    if edits.get(settings, *TERMINALS) is None:
        edits.put(settings, *TERMINALS, value=tomlkit.item(False).comment(OURS))
