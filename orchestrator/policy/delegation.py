"""Whom an agent may delegate to, in a mode that allows delegating."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.snapshot import Snapshot


def objection(
    rules: Snapshot, mode: str, agent: str | None, granted: bool
) -> tuple[str, str] | None:
    """The rule that forbids this delegation, and the reason."""
    if granted:
        # Its own subagent would take the run's mode, which may allow more than this one's.
        reason = f"A subagent that was given {mode} mode cannot delegate. Do the work yourself."
        return "nested-delegate", reason
    if agent and is_unmounted(rules, mode, agent):
        reason = (
            f"The agent '{agent}' belongs to another mode, and is not mounted in {mode} mode. "
            "Delegate to another agent, or move to a mode that has it."
        )
        return "unmounted-agent", reason
    return None


def is_unmounted(rules: Snapshot, mode: str, agent: str) -> bool:
    """Whether some mode contributes this agent, and neither this mode nor the baseline does."""
    name = short_name(agent)
    items = (
        rules["library"][key] for key in rules["config"]["mounts"] + rules["modes"][mode]["mounts"]
    )
    return name in rules["agents"] and all((i["kind"], i["name"]) != ("agent", name) for i in items)


def short_name(reference: str) -> str:
    """The name of an agent, skill or context file that was given by its path or a mention."""
    path = reference.rpartition(":")[2].removesuffix("/SKILL.md").removesuffix(".md")
    return path.rstrip("/").rpartition("/")[2]
