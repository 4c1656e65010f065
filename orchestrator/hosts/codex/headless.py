"""`codex exec`, in the narrowest of Codex's own sandboxes that the step can work in."""

from orchestrator.engine.driver.agents import Report, last_lines, reported
from orchestrator.engine.run.spending import MAX_TOKENS
from orchestrator.hosts.headless.host import HeadlessHost, Message
from orchestrator.hosts.headless.permissions import Permissions
from orchestrator.policy.rules import can_write


class Codex(HeadlessHost):
    name = "codex"
    reports = (MAX_TOKENS,)

    def arguments(self, permissions: Permissions) -> list[str]:
        # Programs such as test runners need to write their caches.
        sandbox = "workspace-write" if any(map(can_write, permissions.modes)) else "read-only"
        network = f"sandbox_workspace_write.network_access={str(permissions.network).lower()}"
        return ["codex", "exec", "--json", f"--sandbox={sandbox}", f"--config={network}"]

    def read(self, message: Message) -> Report | None:
        if message["type"] == "turn.failed":
            return Report(last_lines(message["error"]["message"]))
        if message["type"] != "turn.completed":
            return None
        usage = message["usage"]
        return reported(usage["input_tokens"], usage["output_tokens"])


AGENT = Codex
