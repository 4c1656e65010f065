"""A run's way through a plan's units and a `foreach`'s items, and what each round delivered."""

from __future__ import annotations

from orchestrator.engine.run import move_table
from orchestrator.engine.run.progress import Progress
from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any, Self

    from orchestrator.journal.shapes import PlannedUnit
    from orchestrator.journal.snapshot import Snapshot

MERGED, BUILDING, KEPT, PENDING = "merged", "building", "kept", "pending"


class Loops(Progress):
    def __init__(self, snapshot: Snapshot, place: str) -> None:
        super().__init__(snapshot, place)
        # Place -> the artifact's name -> every one so far.
        self.submissions: dict[str, dict[str, list[events.ArtifactSubmitted]]] = {}
        # Step -> the units that were built in worktrees of their own, in any order, and merged.
        self.merged: dict[str, set[str]] = {}
        self.apart: dict[str, events.AgentStarted] = {}  # the agents in such worktrees, by session
        self.drafted: set[tuple[str, str | None]] = set()  # step and unit, once it had one
        self.tried_on: str | None = None  # see `seen_from`

    def submitted(self, place: str, artifact: str) -> list[events.ArtifactSubmitted]:
        """The artifacts submitted at a place, oldest first."""
        return self.submissions.get(place, {}).get(artifact, [])

    def output(self, step: str) -> Any:
        """What an agent last submitted as the step's output."""
        submitted = self.submitted(step, events.OUTPUT)
        return submitted[-1].artifact["value"] if submitted else None

    def units_left(self, step: str) -> list[PlannedUnit]:
        merged = self.merged.get(step, ())
        return [u for u in self.units[self.units_done.get(step, 0) :] if u["id"] not in merged]

    def unit_states(self, step: str) -> dict[str, str]:
        """Where each unit of a step stands, once one has been built apart."""
        if step not in self.open or all(each != step for each, _ in self.drafted):
            return {}
        states = dict.fromkeys((unit["id"] for unit in self.units), MERGED)
        at_work = {agent.unit for agent in self.apart.values()}
        for id in (unit["id"] for unit in self.units_left(step)):
            is_kept = (step, id) in self.drafted
            states[id] = BUILDING if id in at_work else KEPT if is_kept else PENDING
        return states

    def has_later_units(self, place: str) -> bool:
        """Whether this step cannot be left yet, because units remain after the open one."""
        alone = place in self.steps and place not in self.flow.groups
        if not alone or self.active_unit(place) is None:
            return False
        return bool(self.focus) or len(self.units_left(place)) > 1

    def units_opened(self, place: str) -> list[int] | None:
        """The finished units and the open one, if the step goes unit by unit."""
        if (index := self.active_unit(place)) is None:
            return None
        done = self.units_done.get(place, 0) if self.focus else index
        merged = self.merged.get(place, ())
        return [n for n, u in enumerate(self.units) if n < done or n == index or u["id"] in merged]

    def unit_at(self, place: str) -> PlannedUnit | None:
        index = self.active_unit(place)
        return None if index is None else self.units[index]

    @property
    def unit_apart(self) -> str | None:
        """The unit that the run is `seen_from`."""
        return self.focus and self.units[self.focus[1]]["id"]

    def seen_by(self, session: str) -> Self:
        agent = self.apart.get(session)
        if not (agent and any(unit["id"] == agent.unit for unit in self.units)):
            return self
        return self.seen_from(agent.step, agent.unit or "")

    def seen_from(self, step: str, unit: str, tried_on: str | None = None) -> Self:
        """The run with this unit as the step's open one. It is for reading, and not for `apply`.

        `tried_on` is the tree that the unit's change has been put on, for its gates.
        """
        view = object.__new__(type(self))
        vars(view).update(vars(self))
        view.focus = step, next(n for n, each in enumerate(self.units) if each["id"] == unit)
        view.tried_on = tried_on
        return view

    def _finish_unit(self, finished: events.UnitFinished) -> None:
        step, merged = finished.step, self.merged.setdefault(finished.step, set())
        done = self.units_done.get(step, 0)
        if finished.merged:
            merged.add(finished.unit)
        else:
            done += 1
        while done < len(self.units) and self.units[done]["id"] in merged:
            done += 1
        self.units_done[step] = done

    def _finish(self, step: str, move: events.TransitionFired, effects: tuple[str, ...]) -> None:
        """The step is done. If the move reopens it too, that is for the next round."""
        flow, group = self.flow, self.flow.groups.get(step)
        self.done[step] = move.seq
        if move.source is not None:
            flow.settled_tree = move.tree
            if step in flow.items:
                flow.outputs.setdefault(step, []).append(self.output(step))
        elif move_table.SKIP_STEP in effects:
            flow.skipped.add(step)
        if group is None:
            self.units_done[step] = len(self.units)
            if move.reopened:  # what was submitted for one item says nothing of the next
                self.submissions.pop(step, None)
        elif step == group[-1]:
            self.units_done[group[0]] = self.units_done.get(group[0], 0) + 1
            self._redo(move.reopened)
            flow.reopen(move.reopened)

    def _redo(self, steps: Collection[str]) -> None:
        self.flow.redo(steps)
        for step in steps:
            if step in self.done and step in self.flow.items:
                self.submissions.pop(step, None)  # they are the last item's
            self.submissions.get(step, {}).pop(events.OUTPUT, None)
