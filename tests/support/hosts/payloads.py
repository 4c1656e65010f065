"""Sends the hook what a host would, in this process. The shapes are those of recorded messages."""

import itertools
import json
from pathlib import Path

from orchestrator.hosts.hook import respond
from orchestrator.journal.home import journal_path, state_home

_calls = itertools.count()


class Session:
    def __init__(self, host, cwd, id="session-1", environ=None, **fields):
        self.host, self.environ = host, environ or {}
        self.fields = {"session_id": id, "cwd": str(cwd), "permission_mode": "default", **fields}

    def payload(self, event, **fields):
        return {**self.fields, "hook_event_name": event, **fields}

    def send(self, event, **fields):
        """The hook's answer, which is empty if it printed nothing."""
        data = json.dumps(self.payload(event, **fields)).encode()
        status, text = respond(self.host, data, self.environ)
        assert status == 0, text
        return json.loads(text) if text else {}

    def call(self, tool, arguments, **fields):
        fields = {"tool_use_id": f"call_{next(_calls)}", **fields}
        answer = self.send("PreToolUse", tool_name=tool, tool_input=arguments, **fields)
        return answer.get("hookSpecificOutput", {})

    def verdict(self, tool, arguments, **fields):
        return self.call(tool, arguments, **fields).get("permissionDecision")

    def shell(self, command, **fields):
        return self.verdict("Bash", {"command": command}, **fields)

    def type(self, prompt, **fields):
        return self.send("UserPromptSubmit", prompt=prompt, **fields)


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def damage_store(project):
    project.close()  # or its write-ahead log would still hold every page
    Path(journal_path(state_home())).write_bytes(b"damaged" * 1000)
