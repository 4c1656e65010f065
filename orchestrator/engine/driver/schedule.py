"""Which step is next. Read-only steps go together, and a writing step goes alone."""

from collections.abc import Collection

from orchestrator.engine.run.state import Run
from orchestrator.journal.snapshot import ModeSpec
from orchestrator.policy.rules import can_write, writes_files


def modes_of(run: Run, step: str) -> list[ModeSpec]:
    """A step's mode, and those that it grants to subagents."""
    modes = run.snapshot["modes"]
    if run.is_command(step):
        return []
    own = modes[run.steps[step]["mode"]]
    return [own, *(modes[name] for name in sorted(set(own["delegates"].values())))]


def goes_alone(run: Run, step: str) -> bool:
    return any(map(can_write, modes_of(run, step)))


def edits_files(run: Run, step: str) -> bool:
    return any(map(writes_files, modes_of(run, step)))


def next_step(run: Run, busy: Collection[str], waiting: Collection[str]) -> str | None:
    """A step to open or work on now. `busy` ones have an agent; `waiting` ones need a person."""
    readers: list[str] = [step for step in run.open if not goes_alone(run, step)]
    writers: list[str] = [step for step in run.open if step not in readers]
    # An open read-only step fails if the tree changes, so it must end before any edit.
    for step in readers or writers[:1]:
        if step not in busy and step not in waiting:
            return step
    if writers:
        return None
    unopened = (
        step
        for step in run.ready_steps()
        if step not in run.open and run.flow.is_due(step) and not run.is_command(step)
    )
    return next((step for step in unopened if not (readers and goes_alone(run, step))), None)
