"""Where a run stands among its steps and modes. It is all that the table of moves looks at."""

from __future__ import annotations

from orchestrator.engine.run.flow import Flow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orchestrator.journal.shapes import PlannedUnit
    from orchestrator.journal.snapshot import ModeSpec, Snapshot, StepSpec

NO_MODE = ""  # the place of a run whose first mode waits to be entered


class Progress:
    """A *place* is a step's name, a bare mode's name, or `STEP/MODE` for a detour from either."""

    def __init__(self, snapshot: Snapshot, place: str) -> None:
        self.snapshot = snapshot
        self.workflow = snapshot["workflow"]
        self.steps: dict[str, StepSpec] = self.workflow["steps"] if self.workflow else {}
        self.place = place  # the one that was entered last
        self.open = [place] if place or not self.workflow else []  # several only under the driver
        self.done: dict[str, int] = {}  # step -> seq of the transition that finished it
        self.path = [place] if place else []  # the modes that a bare run has come through
        self.units: list[PlannedUnit] = []  # of the approved plan, in dependency order
        self.units_done: dict[str, int] = {}  # each_unit step, or a group's first -> how many
        self.focus: tuple[str, int] | None = None  # see `seen_from`
        self.flow = Flow(self.workflow)

    @property
    def step(self) -> str:
        return origin_of(self.place)

    @property
    def in_detour(self) -> bool:
        return self.place != self.step

    def mode_name(self, place: str | None = None) -> str | None:
        step, _, detour = (self.place if place is None else place).partition("/")
        return detour or (self.steps[step]["mode"] if step in self.steps else step) or None

    def mode(self, place: str | None = None) -> ModeSpec | None:
        name = self.mode_name(place)
        return self.snapshot["modes"][name] if name else None

    def steps_in(self, mode: str) -> list[str]:
        return [name for name, step in self.steps.items() if step["mode"] == mode]

    @property
    def is_between_steps(self) -> bool:
        """The engine has the next move, or no agent has asked for the next step yet."""
        return self.flow.is_used and not self.open

    def is_command(self, step: str) -> bool:
        return "run" in self.steps[step]

    def active_unit(self, place: str) -> int | None:
        """The index of the only unit that may be written now, if the step goes unit by unit."""
        step = origin_of(place)
        if not (step in self.steps and self.steps[step]["each_unit"]):
            return None
        if self.focus and self.focus[0] == step:
            return self.focus[1]
        index = self.units_done.get(self.flow.groups.get(step, [step])[0], 0)
        return index if index < len(self.units) else None

    def is_in_a_loop(self, step: str) -> bool:
        return step in self.flow.groups or (step in self.steps and "foreach" in self.steps[step])

    def has_later_rounds(self, step: str) -> bool:
        """Whether an agent comes to this step again, for another item or another unit."""
        if step in self.flow.groups:
            index = self.active_unit(step)
            return index is not None and index + 1 < len(self.units)
        return step in self.flow.items and self.flow.runs_left(step) > 1

    def next_round(self, step: str) -> list[str]:
        """The steps that begin again when this one is finished."""
        steps = self.flow.groups.get(step, [step])
        return steps if step == steps[-1] and self.has_later_rounds(step) else []

    def unfinished_needs(self, step: str, leaving: str | None = None) -> list[str]:
        """The step's unfinished needs. `leaving` is a step that is about to finish."""
        needs = self.steps[step]["needs"]
        return [need for need in needs if need not in self.done and need != leaving]

    def ready_steps(self, leaving: str | None = None) -> Iterator[str]:
        """The unfinished steps whose needs are all finished, in the workflow's order."""
        for step in self.workflow["order"] if self.workflow else ():
            if step not in self.done and not self.unfinished_needs(step, leaving):
                yield step


def origin_of(place: str) -> str:
    """The step or bare mode that a detour left. Any other place is its own origin."""
    return place.partition("/")[0]
