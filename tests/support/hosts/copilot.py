"""Copilot CLI offline, where it takes a model of the user's own."""

import json

from tests.support.hosts.rigs import TOOLS, Rig
from tests.support.hosts.wires import Anthropic, ToolCall


class Copilot(Rig):
    name = "copilot"
    program = "copilot"
    wire = Anthropic

    def binary(self):
        return TOOLS / "copilot/node_modules/@github/copilot-linux-x64/copilot"

    def prepare(self):
        self.config = self.world.home / ".copilot/config.json"
        self.config.parent.mkdir()
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": self.url,
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "claude-sonnet-4.5",
            # It unpacks its own code at its first start, which is too slow to repeat in each test.
            "COPILOT_CACHE_HOME": str(TOOLS / "copilot/cache"),
        }

    def trust(self, repo):
        self.config.write_text(json.dumps({"trustedFolders": [str(repo)]}))

    def command(self, prompt):
        return ["copilot", "-p", prompt, "--allow-all-tools"]

    def write(self, path, text):
        return [ToolCall("create", {"path": path, "file_text": text})]

    def shell(self, command):
        return [ToolCall("bash", {"command": command, "description": "Run it"})]

    def mode(self, **arguments):
        return [ToolCall("modegate-mode", arguments)]

    def delegate(self, prompt):
        task = {"description": "task", "name": "task", "agent_type": "general-purpose"}
        return [ToolCall("task", {**task, "prompt": prompt, "mode": "sync"})]
