"""Gemini CLI offline, and the API that it speaks."""

import json

from tests.support.hosts.rigs import TOOLS, Rig
from tests.support.hosts.wires import Request, ToolCall, text_of


class GenerateContent:
    @staticmethod
    def read(body):
        declared = (tool.get("functionDeclarations", []) for tool in body.get("tools", []))
        request = Request(tools=[tool["name"] for group in declared for tool in group])
        for content in body["contents"]:
            if content["role"] == "model":
                request.model_spoke(content["parts"])
                continue
            for part in content["parts"]:
                if result := part.get("functionResponse"):
                    request.results[result["id"]] = text_of(result["response"])
                else:
                    request.news.append(text_of(part))
        return request

    @staticmethod
    def write(turn, calls, text):
        parts = [
            {"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}}
            for call in calls
        ] or [{"text": text}]
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return f"data: {json.dumps({'candidates': [candidate]})}\n\n"


SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "model": {"name": "gemini-2.5-flash", "disableLoopDetection": True},  # That asks the model.
}


class Gemini(Rig):
    name = "gemini"
    program = "gemini"
    wire = GenerateContent

    def binary(self):
        return TOOLS / "gemini/node_modules/.bin/gemini"

    def prepare(self):
        self.folder = self.world.home / ".gemini"
        self.folder.mkdir()
        (self.folder / "settings.json").write_text(json.dumps(SETTINGS))
        return {
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def trust(self, repo):
        (self.folder / "trustedFolders.json").write_text(json.dumps({str(repo): "TRUST_FOLDER"}))

    def command(self, prompt):
        return ["gemini", "-p", prompt, "--approval-mode", "yolo"]

    def write(self, path, text):
        return [ToolCall("write_file", {"file_path": path, "content": text})]

    def shell(self, command):
        return [ToolCall("run_shell_command", {"command": command})]

    def mode(self, **arguments):
        return [ToolCall("mcp_modegate_mode", arguments)]

    def delegate(self, prompt):
        return [ToolCall("invoke_agent", {"agent_name": "generalist", "prompt": prompt})]
