"""Claude Code in print mode. It refuses whatever is not on the list that it is given."""

import json

from orchestrator.engine.driver.agents import Report, reported
from orchestrator.engine.run.spending import MAX_COST, MAX_TOKENS
from orchestrator.hosts.common_format import MODE_TOOL
from orchestrator.hosts.headless.host import HeadlessHost, Message
from orchestrator.hosts.headless.permissions import Permissions

_INPUT = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")


class ClaudeCode(HeadlessHost):
    name = "claude-code"
    reports = (MAX_COST, MAX_TOKENS)

    def arguments(self, permissions: Permissions) -> list[str]:
        wanted = {
            MODE_TOOL: True,
            "Bash": permissions.shell,
            **dict.fromkeys(("Edit", "Write", "NotebookEdit"), permissions.edits),
            "WebFetch": permissions.web("web_fetch"),
            "WebSearch": permissions.web("web_search"),
            **{f"mcp__{server}__{tool}": True for server, tool in permissions.mcp_tools()},
        }
        allowed = ",".join(tool for tool, needed in wanted.items() if needed)
        return [
            *("claude", "--print", "--verbose"),
            *("--input-format=stream-json", "--output-format=stream-json"),
            *("--permission-mode=dontAsk", f"--allowedTools={allowed}"),
        ]

    def stdin(self, prompt: str) -> str:
        # Without `client_composed`, the host reads any @path in the prompt and asks no hook.
        message = {"role": "user", "content": prompt}
        return json.dumps({"type": "user", "message": message, "client_composed": True}) + "\n"

    def read(self, message: Message) -> Report | None:
        if message["type"] != "result":
            return None
        models = message["modelUsage"].values()  # unlike `usage`, this counts subagents
        sent = sum(usage[kind] for usage in models for kind in _INPUT)
        said = message.get("result") or "\n".join(message.get("errors", ()))
        received = sum(usage["outputTokens"] for usage in models)
        return reported(sent, received, message["total_cost_usd"], said)


AGENT = ClaudeCode
