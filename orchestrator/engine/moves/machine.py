"""The state machine: modes are states, `allowed_transitions` edges, and gates conditions."""

from functools import lru_cache
from typing import Protocol

from transitions import Machine

from orchestrator.engine.moves.choosing import Move
from orchestrator.engine.run.briefing import has_edge
from orchestrator.engine.run.state import Run

OFF = "(no mode)"


class Traveller(Protocol):
    """The machine's model: one attempt at one move."""

    state: str

    def proved(self) -> bool:
        """Runs the gates, and says whether nothing stands in the way (G3)."""

    def commit(self) -> None:
        """Records the transition, or raises."""


class ModeMachine:
    def __init__(self, run: Run) -> None:
        self._run = run
        states = [OFF, *run.snapshot["modes"]]
        self._machine = Machine(model=None, states=states, initial=OFF, auto_transitions=False)
        self._built: set[tuple[str, str]] = set()

    def fire(self, move: Move, traveller: Traveller) -> bool:
        """False if the gates did not pass. A move with no edge raises `MachineError`."""
        run = self._run
        source = (move.source and run.mode_name(move.source)) or OFF
        target = move.mode or OFF
        # Only the agent's own moves between modes follow allowed_transitions. The others are
        # edges of every machine: to no mode, back from a detour, and those of the engine.
        chosen = move.kind in ("ahead", "rework", "detour") and not move.driven
        trigger = f"{'set' if chosen else move.kind} {target}"
        # Edges are added on first use, as a workflow's modes may have a million between them.
        if (source, trigger) not in self._built:
            self._built.add((source, trigger))
            allowed = not chosen or has_edge(run, move.source or "", target)
            self._machine.add_transition(
                trigger, [source] if allowed else [], target, conditions="proved", before="commit"
            )
        traveller.state = source
        return bool(self._machine.events[trigger].trigger(traveller))


@lru_cache(maxsize=4)
def machine_for(run: Run) -> ModeMachine:
    return ModeMachine(run)
