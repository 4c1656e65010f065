"""The state machine, which permits or refuses every move (G2). No gate runs here.

A state is a mode in one sort of place, such as "step: code". Its transitions are the rows of the
table of moves, toward the modes that `allowed_transitions` names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import networkx as nx
from transitions import Machine, MachineError

from orchestrator.engine.moves.refusals import explain
from orchestrator.engine.run import move_table
from orchestrator.engine.run.move_table import Intent, Row
from orchestrator.engine.run.progress import Progress, origin_of


@dataclass(frozen=True)
class Move:
    """An intent that the machine permitted, and the row that permitted it."""

    intent: Intent
    row: Row
    target: str | None  # the place that it leads to
    reopened: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.row.kind

    @property
    def source(self) -> str | None:
        return self.intent.source

    @property
    def mode(self) -> str | None:
        return self.intent.mode


def judge(run: Progress, intent: Intent) -> Move:
    """Turn an intent into a move, or raise `MoveDenied` with the cause and what to do next."""
    if move := permitted(run, intent):
        return move
    raise explain(run, intent)


def permitted(run: Progress, intent: Intent) -> Move | None:
    return _machine_of(run).try_move(intent)


def steps_before(run: Progress, step: str) -> set[str]:
    return nx.ancestors(_machine_of(run).steps, step)


def intent_to_set(run: Progress, role: str, name: str) -> Intent:
    """What `mode(set, name)` asks for. A name that fits no mode or step gives no mode."""
    if run.in_detour and name == run.step:
        return Intent(move_table.SET, role, run.place, run.mode_name(name), name=name)
    steps = [name] if name in run.steps else run.steps_in(name)
    if len(steps) == 1 and not run.in_detour:
        return Intent(move_table.SET, role, run.place, run.mode_name(steps[0]), steps[0], name)
    usable = name in run.snapshot["modes"] and (run.in_detour or not steps)
    return Intent(move_table.SET, role, run.place, name if usable else None, name=name)


def intent_for_step(run: Progress, verb: str, source: str | None, step: str) -> Intent:
    """The engine's own move to a step."""
    return Intent(verb, move_table.ENGINE, source, run.mode_name(step), step)


@dataclass
class _Attempt:
    """The machine's model, for one intent."""

    state: str
    intent: Intent
    row: Row | None = None  # the one whose transition fired


class _ModeMachine:
    def __init__(self, run: Progress) -> None:
        self._run = run
        self._machine = Machine(model=None, initial=move_table.NOWHERE, auto_transitions=False)
        self._built: set[tuple[str, str]] = set()

    @cached_property
    def steps(self) -> "nx.DiGraph[str]":
        steps = self._run.steps
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(steps)
        graph.add_edges_from((need, name) for name, step in steps.items() for need in step["needs"])
        return graph

    def try_move(self, intent: Intent) -> Move | None:
        run, source = self._run, intent.source
        mode = None if source is None else run.mode_name(source)
        attempt = _Attempt(self._state(move_table.sort_of(run, source), mode), intent)
        trigger = f"{intent.verb} {intent.mode}"
        self._build(attempt.state, trigger, intent)
        try:
            self._machine.events[trigger].trigger(attempt, attempt)
        except (KeyError, MachineError):  # no transition has this trigger, or none from this state
            return None
        return self._move(attempt.row, intent) if attempt.row else None

    def _state(self, sort: str, mode: str | None) -> str:
        name = f"{sort}: {mode}"
        if name not in self._machine.states:
            self._machine.add_state(name)
        return name

    def _build(self, state: str, trigger: str, intent: Intent) -> None:
        """Build the machine. Transitions are added on demand, as 1,000 modes can have a million."""
        if (state, trigger) in self._built:
            return
        self._built.add((state, trigger))
        for row in move_table.edges(self._run, intent.source, intent.verb, intent.mode):
            self._machine.add_transition(
                trigger,
                state,
                self._state(row.target, intent.mode),
                conditions=[
                    partial(self._holds, each) for each in (row.is_open_to, *row.conditions)
                ],
                after=partial(_note_row, row),
            )

    def _holds(self, condition: Callable[[Progress, Intent], bool], attempt: _Attempt) -> bool:
        return condition(self._run, attempt.intent)

    def _move(self, row: Row, intent: Intent) -> Move:
        run, source = self._run, intent.source or ""
        if row.source == move_table.DETOUR:
            target: str | None = origin_of(source)
        else:
            detour = f"{source}/{intent.mode}"
            places = {move_table.STEP: intent.step, move_table.MODE: intent.mode}
            places |= {move_table.DETOUR: detour, move_table.UNATTENDED: intent.step}
            target = places.get(row.target)
        reopened: tuple[str, ...] = ()
        if move_table.REOPEN_STEPS in row.effects:
            following = nx.descendants(self.steps, target) | {target}
            reopened = tuple(step for step in (*run.done, *run.open) if step in following)
        elif move_table.FINISH_STEP in row.effects and (source in run.open or not intent.source):
            reopened = tuple(run.next_round(source or target or ""))
        return Move(intent, row, target, reopened)


def _note_row(row: Row, attempt: _Attempt) -> None:
    attempt.row = row


@lru_cache(maxsize=4)
def _machine_of(run: Progress) -> _ModeMachine:
    return _ModeMachine(run)
