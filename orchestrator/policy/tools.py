"""What each tool does. Hosts' adapters bring their tools to the names used here."""

from __future__ import annotations

import os

from orchestrator.errors import BadInput
from orchestrator.policy.effects import (
    HTTP,
    LOOPBACK,
    ON_PATHS,
    RAW_EVAL,
    READ,
    SECRET,
    WRITE,
    Effect,
)
from orchestrator.policy.patterns import name_matches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from orchestrator.journal.snapshot import ConfigSpec
    from orchestrator.policy.paths import RunPaths

# Allowed in every mode. An adapter calls its host's other housekeeping tools `bookkeeping`.
INFRASTRUCTURE = frozenset({"mode", "todo", "ask_user", "tool_search", "bookkeeping"})
WRITERS = ("write_file", "edit_file", "delete_file", "apply_patch")
_READERS = ("read_file", "view_image")
_SEARCHERS = ("grep", "glob", "list_directory")
_WEB = ("web_fetch", "web_search")
KNOWN = frozenset({"bash", "LSP", "python_check", *WRITERS, *_READERS, *_SEARCHERS, *_WEB})

_PATH_KEYS = (
    *("file_path", "filePath", "path", "notebook_path", "dir_path", "file", "filename"),
    *("paths", "file_paths", "files", "edits", "source", "destination", "old_path", "new_path"),
)
AGENT_KEYS = ("agent", "subagent_type", "agent_name", "agent_type")
_PATCH_KEYS = ("patch", "patchText", "command", "input", "diff")
READING_VERBS = ("read", "get", "list", "search", "view", "find")


class Call:
    """A tool call. `tool` is the canonical name, `native` the host's own, `id` the host's."""

    __slots__ = ("any_shell", "cwd", "id", "input", "native", "tool")

    def __init__(
        self,
        tool: str,
        input: Mapping[str, Any],
        cwd: str,
        native: str | None = None,
        id: str | None = None,
    ) -> None:
        self.tool = tool
        self.input = input
        self.cwd = cwd
        self.native = native or tool
        self.id = id
        self.any_shell = False  # a command may run in zsh, whatever $SHELL says

    @classmethod
    def named(cls, name: str, input: Mapping[str, Any], cwd: str) -> Call:
        """A call that came through no adapter. `name` is canonical, or Claude Code's."""
        from orchestrator.policy.tool_names import CLAUDE_CODE_NAMES

        return cls(CLAUDE_CODE_NAMES.get(name, name), input, cwd, name)

    def text(self, *keys: str) -> str | None:
        """The first of these arguments that is text."""
        values = (self.input.get(key) for key in keys)
        return next((value for value in values if isinstance(value, str)), None)

    def agent_type(self) -> str | None:
        return self.text(*AGENT_KEYS)

    def paths(self) -> list[str]:
        """Every path among the arguments, at any depth of a multi-file edit."""
        found: list[str] = []
        pending: list[Any] = [self.input]
        for value in pending:
            if isinstance(value, str):
                found.append(value)
            elif isinstance(value, list):
                pending += value
            elif hasattr(value, "get"):
                pending += [value[key] for key in _PATH_KEYS if key in value]
        return [self.absolute(path) for path in dict.fromkeys(found) if path]

    def absolute(self, path: str) -> str:
        if "\0" in path:
            raise BadInput("A path in this call holds a NUL character. Send it without.")
        # A trailing slash is how the shell analysis marks the making of a folder.
        return os.path.join(self.cwd, os.path.expanduser(path)).rstrip(os.sep) or os.sep


def described(call: Call, config: ConfigSpec) -> list[str] | None:
    """The capabilities that the config gives this tool. An exact name goes before a glob."""
    tools, names = config["tools"], (call.native, call.tool)
    exact = [tools[name] for name in names if name in tools]
    globbed = (tools[glob] for glob in tools if any(name_matches(glob, name) for name in names))
    return exact[0] if exact else [name for listed in globbed for name in listed] or None


def is_known(call: Call, config: ConfigSpec) -> bool:
    return call.tool in KNOWN or described(call, config) is not None


def effects_of(call: Call, run_paths: RunPaths) -> list[Effect]:
    """The call's effects, with paths not yet resolved. Raises `BadInput` past a limit."""
    effects = _built_in(call, run_paths) if call.tool in KNOWN else []
    for capability in described(call, run_paths.config) or ():
        paths = call.paths() if capability in ON_PATHS else []
        effects += [Effect(capability, path, capability == WRITE) for path in paths]
        effects += [] if paths else [Effect(capability)]
    if not is_known(call, run_paths.config) and call.tool not in INFRASTRUCTURE:
        effects = _suspected(call, run_paths)
    if call.native == "Skill":
        from orchestrator.policy.skills import inline_commands

        name, arguments = call.text("skill", "name", "command") or "", call.text("args") or ""
        for command in inline_commands(name, arguments, call.cwd, run_paths.root):
            effects += _shell(command, call, run_paths)
    effects += [
        Effect(SECRET, effect.target)
        for effect in effects
        if effect.capability == READ and effect.target and run_paths.secret(effect.target)
    ]
    return list(dict.fromkeys(effects))


def _built_in(call: Call, run_paths: RunPaths) -> list[Effect]:
    if call.tool == "bash":
        return _shell(call.text("command"), call, run_paths)
    if call.tool in WRITERS:
        paths = call.paths() + (_patched(call) if call.tool == "apply_patch" else [])
        whole = call.tool == "delete_file"
        return [Effect(WRITE, path, whole) for path in paths] or [Effect(WRITE)]
    if call.tool in _READERS:
        return [Effect(READ, path) for path in call.paths()] or [Effect(READ)]
    if call.tool in _SEARCHERS:
        return _search(call, run_paths)
    if call.tool in _WEB:
        url = call.text("url")
        if url and url.lower().startswith("file:"):
            from urllib.parse import unquote, urlparse

            return [Effect(READ, call.absolute(unquote(urlparse(url).path)))]
        from orchestrator.policy.addresses import is_loopback

        return [Effect(LOOPBACK if url and is_loopback(url) else HTTP, url)]
    return _language_tool(call)


def _shell(command: str | None, call: Call, run_paths: RunPaths) -> list[Effect]:
    from orchestrator.policy.shell.analysis import analyse

    if command is None:
        return [Effect(RAW_EVAL)]
    taught = run_paths.config["commands"]
    return analyse(command, call.cwd, taught, run_paths.root, any_shell=call.any_shell)


def _patched(call: Call) -> list[str]:
    from orchestrator.policy.patch import patch_paths

    texts = (call.text(key) for key in _PATCH_KEYS)
    return [call.absolute(path) for text in texts if text for path in patch_paths(text)]


def _search(call: Call, run_paths: RunPaths) -> list[Effect]:
    folders = call.paths() or [call.cwd]
    effects = [Effect(READ, folder, True) for folder in folders]
    if call.tool == "grep" and (glob := call.text("glob", "include", "include_pattern")):
        # A filter such as `.env*` or `*.pem` singles secrets out as surely as naming them.
        sample = os.path.join(folders[0], glob.replace("**/", "").replace("*", ""))
        if not glob.startswith("!") and run_paths.secret(sample):
            effects.append(Effect(SECRET, sample))
    return effects


def _language_tool(call: Call) -> list[Effect]:
    operation = (call.text("operation") or "").lower()
    if call.tool == "python_check" or "diagnostic" in operation:
        fixed = [Effect(WRITE, path) for path in call.paths()] or [Effect(WRITE)]
        return [Effect("lsp.diagnostics"), *(fixed if call.input.get("fix") else [])]
    return [Effect("symbol.find_references" if "reference" in operation else "ast.symbol_search")]


def _suspected(call: Call, run_paths: RunPaths) -> list[Effect]:
    """Nobody has said what this tool does, but its arguments may still name a guarded file."""
    verb = call.tool.rpartition("__")[2].lower()
    may_write = not verb.startswith(READING_VERBS)
    effects = []
    for path in call.paths():
        if may_write and run_paths.protected(path):
            effects.append(Effect(WRITE, path))
        elif run_paths.private(path) or run_paths.secret(path):
            effects.append(Effect(READ, path))
    return effects
