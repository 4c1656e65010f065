"""Copilot CLI with its prompt on standard input. It refuses whatever it is not told to allow."""

from orchestrator.engine.driver.agents import Report, last_lines
from orchestrator.hosts.headless.host import HeadlessHost, Message
from orchestrator.hosts.headless.permissions import Permissions
from orchestrator.hosts.protocol import SERVER


class Copilot(HeadlessHost):
    name = "copilot"

    def arguments(self, permissions: Permissions) -> list[str]:
        wanted = {
            SERVER: True,
            "shell": permissions.shell,
            "write": permissions.edits,
            "url": permissions.network or permissions.web("web_fetch"),
            **{
                server if tool == "*" else f"{server}({tool})": True
                for server, tool in permissions.mcp_tools()
            },
        }
        allowed = (f"--allow-tool={tool}" for tool, needed in wanted.items() if needed)
        return ["copilot", "--output-format=json", "--no-ask-user", *allowed]

    def read(self, message: Message) -> Report | None:
        if message["type"] == "session.error":
            return Report(last_lines(message["data"]["message"]))
        if message["type"] == "assistant.message" and message["data"]["content"]:
            return Report(last_lines(message["data"]["content"]))
        return None


AGENT = Copilot
