"""Where a run stands among its steps and modes. It is all that the table of moves looks at."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orchestrator.journal.snapshot import ModeSpec, Snapshot, StepSpec

NO_MODE = ""  # the place of a bare run whose first mode waits to be entered


class Progress:
    """A *place* is a step's name, a bare mode's name, or `STEP/MODE` for a detour from either."""

    def __init__(self, snapshot: Snapshot, place: str) -> None:
        self.snapshot = snapshot
        self.workflow = snapshot["workflow"]
        self.steps: dict[str, StepSpec] = self.workflow["steps"] if self.workflow else {}
        self.place = place  # the one that was entered last
        self.open = [place]  # several only under the driver
        self.done: dict[str, int] = {}  # step -> seq of the transition that finished it
        self.path = [place] if place else []  # the modes that a bare run has come through

    @property
    def step(self) -> str:
        return origin_of(self.place)

    @property
    def in_detour(self) -> bool:
        return self.place != self.step

    def mode_name(self, place: str | None = None) -> str | None:
        step, _, detour = (self.place if place is None else place).partition("/")
        return detour or (self.steps[step]["mode"] if self.workflow else step) or None

    def mode(self, place: str | None = None) -> ModeSpec | None:
        name = self.mode_name(place)
        return self.snapshot["modes"][name] if name else None

    def steps_in(self, mode: str) -> list[str]:
        return [name for name, step in self.steps.items() if step["mode"] == mode]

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
