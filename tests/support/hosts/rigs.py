"""How to run each host offline, and how its model spells a script's actions."""

import json
from pathlib import Path

from tests.support.hosts.wires import Anthropic, Responses, ToolCall

TOOLS = Path(__file__).parents[3] / ".tools" / "hosts"


class Rig:
    """A subclass also has `write`, `shell`, `mode` and `delegate`.

    Each takes its action's arguments and returns the tool calls, one for each model turn.
    """

    name = ""  # as `modegate init --host` takes it
    program = ""  # its name on PATH
    wire = None
    unsupported = {}  # noqa: RUF012  contract case -> why this host cannot do it

    def __init__(self, world):
        self.world = world
        self.url = f"{world.url}/{self.name}"

    def binary(self):
        """The installed program, which may be absent."""
        raise NotImplementedError

    def prepare(self):
        """Write the user's settings into the fresh home, and return environment variables."""
        raise NotImplementedError

    def trust(self, repo):
        """Do what a person does once, after `modegate init`."""

    def command(self, prompt):
        """The arguments of a headless run."""
        raise NotImplementedError


class ClaudeCode(Rig):
    name = "claude-code"
    program = "claude"
    wire = Anthropic

    def binary(self):
        return TOOLS / "claude-code/claude_agent_sdk/_bundled/claude"

    def prepare(self):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
        }

    def command(self, prompt):
        return ["claude", "-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools=Bash"]

    def write(self, path, text):
        return [ToolCall("Write", {"file_path": path, "content": text})]

    def shell(self, command):
        return [ToolCall("Bash", {"command": command})]

    def mode(self, **arguments):
        return [ToolCall("mcp__modegate__mode", arguments)]

    def delegate(self, prompt):
        task = {"description": "task", "prompt": prompt, "subagent_type": "general-purpose"}
        return [ToolCall("Agent", {**task, "run_in_background": False})]


CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "workspace-write"
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
features.multi_agent_v2 = true

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
"""


class Codex(Rig):
    name = "codex"
    program = "codex"
    wire = Responses

    def binary(self):
        return TOOLS / "codex/node_modules/.bin/codex"

    def prepare(self):
        self.config = self.world.home / ".codex/config.toml"
        self.config.parent.mkdir()
        self.config.write_text(CODEX_CONFIG.format(url=self.url))
        return {"SCRIPTED_API_KEY": "dummy"}

    def trust(self, repo):
        self.trust_project(repo)
        listing = self.world.run([self.world.python, "-c", LIST_CODEX_HOOKS], cwd=repo)
        for hook in json.loads(listing.stdout):
            self._add(f"hooks.state.{json.dumps(hook['key'])}", "trusted_hash", hook["currentHash"])

    def trust_project(self, repo):
        self._add(f"projects.{json.dumps(str(repo))}", "trust_level", "trusted")

    def _add(self, table, key, value):
        if f"[{table}]" not in (text := self.config.read_text()):
            self.config.write_text(f"{text}\n[{table}]\n{key} = {json.dumps(value)}\n")

    def command(self, prompt):
        return ["codex", "exec", prompt]

    def write(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
        return [ToolCall("apply_patch", patch)]

    def shell(self, command):
        return [ToolCall("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30000})]

    def mode(self, **arguments):
        return [ToolCall("mode", arguments, "mcp__modegate")]

    def delegate(self, prompt):
        task = {"task_name": prompt.split()[0].lower(), "message": prompt, "fork_turns": "none"}
        return [
            ToolCall("spawn_agent", task, "collaboration"),
            ToolCall("wait_agent", {"timeout_ms": 120000}, "collaboration"),
        ]


LIST_CODEX_HOOKS = """
import json, pathlib
from orchestrator.hosts.codex.trust import list_hooks
print(json.dumps(list_hooks(pathlib.Path.cwd())))
"""
