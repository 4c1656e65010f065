"""Whether a clone that a run has come to can run its gates. Dependencies do not travel."""

from collections.abc import Collection
from pathlib import Path

from orchestrator.engine.run.pinned_gates import detour_gates, obstacles
from orchestrator.engine.run.state import Run


def lacking(run: Run, excused: Collection[str] = ()) -> dict[str, str]:
    """The gates of the run's steps that cannot run in its worktree, and why."""
    found = {} if run.outcome else obstacles(run.snapshot, Path(run.root))
    spared = {*excused, *run.waivers, *detour_gates(run)}
    return {gate: why for gate, why in found.items() if gate not in spared}


def listed(gates: dict[str, str]) -> str:
    # An obstacle's own advice is to change the config, which a run has pinned.
    rows = (f"  {gate}: {why.partition('; install it')[0]}" for gate, why in gates.items())
    return "\n".join(["These gates cannot run here:", *rows])
