"""Gemini CLI with no terminal. There it drops every tool that it would have to ask about."""

from orchestrator.engine.driver.agents import Report, reported
from orchestrator.engine.run.spending import MAX_TOKENS
from orchestrator.hosts.headless.host import HeadlessHost, Message
from orchestrator.hosts.headless.permissions import Permissions
from orchestrator.hosts.protocol import SERVER

_ESCAPED = "A backslash was put before each at sign above. It is no part of the text."


class Gemini(HeadlessHost):
    name = "gemini"
    reports = (MAX_TOKENS,)

    def arguments(self, permissions: Permissions) -> list[str]:
        wanted = {
            f"mcp_{SERVER}_mode": True,
            "run_shell_command": permissions.shell,
            "web_fetch": permissions.web("web_fetch"),
            **{f"mcp_{server}_{tool}": True for server, tool in permissions.mcp_tools()},
        }
        allowed = ",".join(tool for tool, needed in wanted.items() if needed)
        approval = "auto_edit" if permissions.edits else "default"
        return [
            *("gemini", "--output-format=stream-json"),
            *(f"--approval-mode={approval}", f"--allowed-tools={allowed}"),
        ]

    def stdin(self, prompt: str) -> str:
        # The host reads any unescaped @path in the prompt, as in a diff, and asks no hook.
        escaped = prompt.replace("@", "\\@")
        return prompt if escaped == prompt else f"{escaped}\n{_ESCAPED}\n"

    def read(self, message: Message) -> Report | None:
        if message["type"] != "result":
            return None
        said, stats = message.get("error", {}).get("message", ""), message["stats"]
        return reported(stats["input_tokens"], stats["output_tokens"], said=said)


AGENT = Gemini
