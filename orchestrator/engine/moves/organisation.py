"""What an organisation's policy asks of a run's change, and of waivers."""

from collections.abc import Iterable
from pathlib import Path

from orchestrator.definitions.organisation import Organisation, files_in_force, lacking_rules
from orchestrator.definitions.problems import DefinitionError
from orchestrator.engine.moves.outcome import Check
from orchestrator.engine.run.pinned_gates import all_gates
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused
from orchestrator.gates.changes import described
from orchestrator.gates.protocol import Result
from orchestrator.gates.registry import kinds
from orchestrator.gates.wording import counted, few
from orchestrator.journal.snapshot import GateSpec, Snapshot
from orchestrator.policy.organisation import protected_patterns, unwaivable
from orchestrator.policy.paths import inside
from orchestrator.policy.patterns import covered_by_list
from orchestrator.worktree.tree import Worktree

# No definition can use this name, so none can skip, configure or waive the check.
PROTECTION = GateSpec(
    name="organisation's policy", kind="scope", options={}, recheck=None, skip=None
)


def protects(run: Run) -> bool:
    return any(p["protect"] for p in run.snapshot["config"].get("organisation", {}).values())


def check_protected(run: Run, place: str, worktree: Worktree, tree: str) -> list[Check]:
    """A failure if the change touches a protected path, whichever program or person did that."""
    if not (tree and "organisation" in run.snapshot["config"]) or tree == run.base_tree:
        return []
    patterns = [
        f"./{pattern.removeprefix(run.root)}" if inside(run.root, pattern) else pattern
        for pattern, _ in protected_patterns(run.snapshot["config"])
    ]
    changes = worktree.changes(run.base_tree, tree)
    touched = {path: changes[path] for path in changes if covered_by_list(patterns, path)}
    if not touched:
        return []
    summary = f"the change touches {counted(len(touched), 'file')} that the organisation protects"
    remedy = (
        "No approval or waiver lifts this, and an agent may not write there even to undo it. Ask "
        "the person to put them back as they were at the run's base, keeping a copy of any edit "
        "that they want to land separately."
    )
    lines = [*few(described(touched)), remedy]
    return [Check(place, PROTECTION, Result("failed", summary, lines, {"files": len(touched)}))]


def require_waivable(run: Run, names: Iterable[str]) -> None:
    wanted = set(names)
    for spec in (gate.spec for gate in all_gates(run) if gate.spec["name"] in wanted):
        if path := unwaivable(run.snapshot["config"], spec["kind"]):
            raise Refused(
                f"Gate {spec['name']} cannot be waived: the organisation's policy ({path}) makes "
                f"{spec['kind']} gates unwaivable. Mend what it reports, or end the run with "
                "`modegate abort`."
            )


def require_begun_under_policy(snapshot: Snapshot, root: Path) -> None:
    """For a run from another machine, which keeps the rules that it began with."""
    here = Organisation(files_in_force(), kinds(), root)
    if here.problems:
        raise DefinitionError(here.problems)
    pinned = snapshot["config"].get("organisation", {}).values()
    for path, policy in here.policies.items():
        if lacking := lacking_rules(policy, pinned):
            raise Refused(
                f"The organisation's policy here ({path}) has rules that this run began without: "
                f"{'; '.join(few(lacking))}. Finish it where it began, or start it again here."
            )
