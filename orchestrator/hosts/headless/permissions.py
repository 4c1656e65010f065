"""What a host must permit for a step. The hook still judges every call that the host permits."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.journal.snapshot import ConfigSpec, ModeSpec, Tier
from orchestrator.policy.rules import default_rule, tier_of, tool_rule, writes_files


@dataclass(frozen=True)
class Permissions:
    """What is needed by a step's mode, and by the modes that it grants to subagents."""

    modes: Sequence[ModeSpec]
    config: ConfigSpec

    @property
    def edits(self) -> bool:
        return any(map(writes_files, self.modes))

    @property
    def shell(self) -> bool:
        """Even a read-only mode searches and runs git through the shell, unless it blocks that."""
        rules = (tool_rule(mode, ["bash", "Bash"]) for mode in self.modes)
        return any(rule is None or rule["tier"] != "block" for rule in rules)

    @property
    def network(self) -> bool:
        """Whether programs may connect. `confirm` counts as no, since nobody can be asked."""
        return any(tier_of(mode, "network.egress") in ("safe", "warn") for mode in self.modes)

    def web(self, tool: str) -> bool:
        return any(_web_tier(mode, tool) != "block" for mode in self.modes)

    def mcp_tools(self) -> list[tuple[str, str]]:
        """(server, tool) for each MCP tool that the rules or config name. `*` is no server."""
        named = {r["name"] for mode in self.modes for r in mode["rules"] if r["tier"] != "block"}
        parts = (name.split("__", 2) for name in sorted({*named, *self.config["tools"]}))
        return [(p[1], p[2]) for p in parts if len(p) == 3 and p[0] == "mcp" and "*" not in p[1]]


def _web_tier(mode: ModeSpec, tool: str) -> Tier:
    own = tool_rule(mode, [tool]) or default_rule(mode)
    blocked = own["tier"] == "block" and own in mode["rules"]
    return "block" if blocked else tier_of(mode, "network.http", tool)
