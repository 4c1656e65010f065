"""What each step of a run may write, by its mode's own rules (G1)."""

import os
from collections.abc import Callable, Sequence

from orchestrator.engine.run.progress import origin_of
from orchestrator.engine.run.state import Run
from orchestrator.gates.protocol import WriteScopes
from orchestrator.journal.snapshot import ModeSpec
from orchestrator.policy.effects import WRITE, Effect
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.rules import can_write, default_rule, effect_rule, tool_rule
from orchestrator.policy.tool_names import CLAUDE_CODE_NAMES
from orchestrator.policy.tools import WRITERS

# The names of each tool that can write, as a mode may allow one of them by name.
_WRITING_TOOLS = [
    *([tool] for tool in (*WRITERS, "bash")),
    *([tool, name] for name, tool in CLAUDE_CODE_NAMES.items() if tool in (*WRITERS, "bash")),
]


def modes_at(run: Run, place: str) -> list[ModeSpec]:
    """The modes that work there can be done in: its own, its detours' and its delegates'."""
    own, modes = run.mode(place), run.snapshot["modes"]
    if own is None:
        return []
    taken = [own, *(modes[name] for name in own["detours"] if f"{place}/{name}" in run.visits)]
    return [*taken, *(modes[name] for mode in taken for name in mode["delegates"].values())]


def is_writing(run: Run, place: str) -> bool:
    return any(map(can_write, modes_at(run, place)))


def scopes_at(
    run: Run, place: str, plan: Sequence[str] | None, tree: str, home: str
) -> WriteScopes:
    """`plan` holds the files that `$plan` stands for here, and `tree` is the present one."""

    def permits(at: str, files: Sequence[str] | None) -> Callable[[str], bool]:
        run_paths = RunPaths(run.root, home, run.snapshot["config"])
        modes = modes_at(run, at)
        return lambda path: any(_permits(mode, path, files, run_paths) for mode in modes)

    def others() -> list[tuple[str, Callable[[str], bool]]]:
        left = {at: (departure.tree, departure.plan) for at, departure in run.departures.items()}
        # When a finished step is checked again, the files as they stand are the open steps' work.
        left |= {at: (tree, run.planned_files()) for at in run.open}
        by_steps = [
            (files, permits(at, planned))
            for at, (files, planned) in left.items()
            if origin_of(at) != origin_of(place) and is_writing(run, at)
        ]
        return by_steps + [(c.tree, set(c.paths).__contains__) for c in run.flow.commands]

    return WriteScopes(lambda path: permits(place, plan)(path), others)


def _permits(mode: ModeSpec, path: str, plan: Sequence[str] | None, run_paths: RunPaths) -> bool:
    """Whether some tool may write the path in this mode without asking a person."""
    effect = Effect(WRITE, os.path.join(run_paths.root, path))
    for names in _WRITING_TOOLS:
        named = tool_rule(mode, names)
        rule = effect_rule(mode, effect, named or default_rule(mode), run_paths, plan)
        if all(each["tier"] in ("safe", "warn") for each in (rule, named or rule)):
            return True
    return False
