"""Gemini CLI's, opencode's and pi's events, shaped as they were recorded from those hosts.

opencode and pi name no folder, so theirs is the current one.
"""

import json
import os

from orchestrator.hosts.hook import respond


class _Session:
    def __init__(self, id="session-1", environ=None):
        self.id, self.environ = id, environ or {}

    def send(self, name, **fields):
        """The hook's answer. Every host takes exit status 2 as a denial, so we do too."""
        data = json.dumps({"hook_event_name": name, **self.identity(), **fields}).encode()
        status, text = respond(self.host, data, self.environ)
        assert status in (0, 2), text
        return {"decision": "deny", "reason": text} if status else json.loads(text or "{}")

    def identity(self):
        return {"session_id": self.id}

    def denies(self, tool, arguments, **fields):
        return self.call(tool, arguments, **fields).get("decision") == "deny"

    def changes(self, answer):
        return answer["changes"]


class Gemini(_Session):
    host, shell, mode_tool = "gemini", "run_shell_command", "mcp_modegate_mode"

    def identity(self):
        return {"session_id": self.id, "cwd": os.getcwd()}

    def start(self):
        return self.send("SessionStart", source="startup")

    def call(self, tool, arguments, **fields):
        return self.send("BeforeTool", tool_name=tool, tool_input=arguments, **fields)

    def type(self, text):
        return self.send("BeforeAgent", prompt=f"<hook_context>Hello</hook_context>\n\n{text}")

    def stop(self):
        return self.send("AfterAgent", prompt="Work", prompt_response="done")

    def changes(self, answer):
        return answer["hookSpecificOutput"]["tool_input"]


class Opencode(_Session):
    host, shell, mode_tool = "opencode", "bash", "modegate_mode"

    def identity(self):
        return {}

    def start(self, **info):
        properties = {"sessionID": self.id, "info": {"id": self.id, **info}}
        return self.send("session.created", event={"properties": properties})

    def subagent(self, id, type="general"):
        child = Opencode(id)
        child.start(parentID=self.id, agent=type)
        return child

    def call(self, tool, arguments, **fields):
        about = {"tool": tool, "sessionID": self.id, "callID": "toolu_1"}
        return self.send("tool.execute.before", input=about, output={"args": arguments}, **fields)

    def type(self, text, commands=(), **part):
        output = {"parts": [{"type": "text", "text": text, **part}]}
        about = {"sessionID": self.id}
        return self.send("chat.message", input=about, output=output, commands=commands)

    def stop(self):
        return self.send("session.idle", event={"properties": {"sessionID": self.id}})


class Pi(_Session):
    host, shell, mode_tool = "pi", "bash", "mcp__modegate__mode"

    def start(self):
        return self.send("session_start", event={"reason": "startup"})

    def call(self, tool, arguments, **fields):
        details = {"toolName": tool, "toolCallId": "toolu_1", "input": arguments}
        return self.send("tool_call", event=details, **fields)

    def type(self, text, commands=()):
        return self.send("before_agent_start", event={"prompt": text}, commands=commands)

    def stop(self):
        return self.send("agent_before_settle", event={"outcome": "completed"})
