"""Every move that a run can make (G2). A move that has no row here does not exist.

The state machine is built from these rows, and the audit replays records through that machine.
A run's state takes its effects from them, as do the moves that an agent is offered and the diagram
in docs/architecture.md. The hook may import this, so it keeps to the standard library.
"""

from __future__ import annotations

from orchestrator.engine.run.progress import origin_of
from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from orchestrator.engine.run.progress import Progress

# Who asks. ENGINE includes the driver. A WORKER is a subagent, or an agent that the driver started.
AGENT, PERSON, ENGINE, WORKER = "agent", "person", events.ENGINE, "worker"
# What they ask for.
SET, CLEAR, START, REOPEN = "set", "clear", "start", "reopen"
HAND_OVER, RUN, PASS = "hand over", "run", "pass"
# The sorts of place. The driver opens a step from NOWHERE, and closes one to NOWHERE.
STEP, MODE, DETOUR, NOWHERE, CLOSED = "step", "bare mode", "detour", "no step", "closed"
UNATTENDED = "step with no agent"  # a command step, or one that is skipped: no run stands in it
# The gates that must pass first.
OWN_GATES = "the gates of the place that is left"
GATES_IF_CHANGED = "the detour's gates, if it changed a file or delivered a plan"
ALL_GATES = "the step's gates, then every finished step's again"
EARLIER_GATES = "those of the steps before it again, if more than commands changed files since"
# Effects.
FINISH_STEP = "finishes the step"
ADOPT_PLAN = "adopts a plan delivered there"
REOPEN_STEPS = "reopens the target and the steps after it"
COUNT_REWORK = "counts toward `max_rework`"
EXTEND_PATH = "puts the mode at the end of the run's path"
FORGET_ARTIFACTS = "forgets the artifacts of an earlier detour"
RESUME_VISIT = "resumes the visit that the detour left"
SEAL = "signs the seal"
REDO_STEPS = "has their commands and items run again"
START_COMMAND = "starts the command"
SKIP_STEP = "marks it as skipped"


class Intent:
    """A move that somebody asks for. `mode` is the one to enter, and `step` a step of that mode."""

    __slots__ = ("mode", "name", "role", "source", "step", "verb")

    def __init__(
        self,
        verb: str,
        role: str,
        source: str | None,
        mode: str | None = None,
        step: str | None = None,
        name: str | None = None,
    ) -> None:
        self.verb = verb
        self.role = role
        self.source = source
        self.mode = mode
        self.step = step
        self.name = name or step or mode  # as it was asked for


class Row:
    """One move. With `edge`, the source mode's `allowed_transitions` must list the target mode.

    `consent`: a person may have to agree first, as `engine.moves.consent` works out.
    """

    def __init__(
        self,
        kind: str,
        verb: str,
        source: str,
        target: str,
        who: tuple[str, ...],
        conditions: tuple[Callable[[Progress, Intent], bool], ...] = (),
        *,
        edge: bool = False,
        consent: bool = False,
        gates: str | None = None,
        effects: tuple[str, ...] = (),
    ) -> None:
        self.kind, self.verb, self.source, self.target = kind, verb, source, target
        self.who, self.conditions = who, conditions
        self.edge, self.consent, self.gates, self.effects = edge, consent, gates, effects

    def is_open_to(self, run: Progress, intent: Intent) -> bool:
        """The condition of every row: the right party asks, from a place where the run stands.

        Nothing moves while a command runs.
        """
        if run.flow.running:
            return False
        return intent.role in self.who and intent.source in (None, run.place, *run.open)


def target_is_ready(run: Progress, intent: Intent) -> bool:
    step = intent.step
    if step is None or step in run.done or (step == intent.source and step in run.open):
        return False
    if step in run.flow.after_seal and run.flow.sealed_tree is None:
        return False
    leaving = intent.source if intent.source in run.open else None
    return not run.unfinished_needs(step, leaving)


def target_is_due(run: Progress, intent: Intent) -> bool:
    return intent.step is not None and run.flow.is_due(intent.step)


def target_is_not_due(run: Progress, intent: Intent) -> bool:
    return intent.step in run.flow.conditions and not target_is_due(run, intent)


def target_is_skipped(run: Progress, intent: Intent) -> bool:
    return intent.step in run.flow.skipped


def target_has_a_mode(run: Progress, intent: Intent) -> bool:
    return intent.step is not None and not run.is_command(intent.step)


def target_is_finished(run: Progress, intent: Intent) -> bool:
    done = intent.step in run.done and not target_is_skipped(run, intent)
    return done and target_has_a_mode(run, intent)


def command_has_to_run(run: Progress, intent: Intent) -> bool:
    step = intent.step
    return step is not None and run.is_command(step) and run.flow.runs_left(step) > 0


def command_has_run(run: Progress, intent: Intent) -> bool:
    step = intent.step
    return step is not None and run.is_command(step) and run.flow.runs_left(step) == 0


def run_is_in_a_step(run: Progress, intent: Intent) -> bool:
    return not run.is_between_steps


def no_step_is_open(run: Progress, intent: Intent) -> bool:
    return not run.open


def step_is_in_no_loop(run: Progress, intent: Intent) -> bool:
    return not (intent.source in run.open and run.is_in_a_loop(intent.source or ""))


def run_is_sealed(run: Progress, intent: Intent) -> bool:
    return run.flow.sealed_tree is not None


def target_is_not_open(run: Progress, intent: Intent) -> bool:
    return intent.step not in run.open


def target_is_on_the_path(run: Progress, intent: Intent) -> bool:
    return intent.mode in run.path[:-1]


def target_is_a_detour(run: Progress, intent: Intent) -> bool:
    mode = run.mode(intent.source)
    return mode is not None and intent.mode in mode["detours"]


def target_is_the_origin(run: Progress, intent: Intent) -> bool:
    return intent.mode == run.mode_name(origin_of(intent.source or ""))


def step_is_open(run: Progress, intent: Intent) -> bool:
    return intent.source in run.open


def step_is_the_last(run: Progress, intent: Intent) -> bool:
    return _steps_left(run, intent) == 0


def only_after_seal_steps_remain(run: Progress, intent: Intent) -> bool:
    late = len(run.flow.after_seal)
    return late > 0 and not run_is_sealed(run, intent) and _steps_left(run, intent) == late


def _steps_left(run: Progress, intent: Intent) -> int:
    leaving = intent.source in run.open and step_is_in_no_loop(run, intent)
    return len(run.steps) - len(run.done) - leaving


_EITHER = (AGENT, PERSON)
_REWORK = (REOPEN_STEPS, REDO_STEPS, COUNT_REWORK)
_ENTERABLE = (target_is_ready, target_is_due, target_has_a_mode)
# If several rows permit a move, the first one is used.
# fmt: off
TABLE = (
    Row("rework", SET, STEP, STEP, _EITHER, (target_is_finished,),
        edge=True, consent=True, effects=_REWORK),
    Row("ahead", SET, STEP, STEP, _EITHER, (*_ENTERABLE, step_is_in_no_loop),
        edge=True, consent=True, gates=OWN_GATES, effects=(FINISH_STEP, ADOPT_PLAN)),
    Row("detour", SET, STEP, DETOUR, _EITHER, (target_is_a_detour, run_is_in_a_step),
        edge=True, consent=True, effects=(FORGET_ARTIFACTS,)),
    Row("return", SET, DETOUR, STEP, _EITHER, (target_is_the_origin,),
        gates=GATES_IF_CHANGED, effects=(ADOPT_PLAN, RESUME_VISIT)),
    Row("end", CLEAR, STEP, CLOSED, (AGENT, ENGINE), (step_is_the_last, run_is_sealed),
        gates=OWN_GATES, effects=(FINISH_STEP,)),
    Row("seal", CLEAR, STEP, NOWHERE, (AGENT, ENGINE), (only_after_seal_steps_remain,),
        gates=ALL_GATES, effects=(FINISH_STEP, ADOPT_PLAN, SEAL)),
    Row("finish", CLEAR, STEP, CLOSED, (AGENT, ENGINE), (step_is_the_last,),
        gates=ALL_GATES, effects=(FINISH_STEP, ADOPT_PLAN, SEAL)),
    # At the finish, the engine goes back to a step whose evidence only an agent can renew.
    Row("reopen", REOPEN, STEP, STEP, (ENGINE,), (target_is_finished,), effects=(REOPEN_STEPS,)),

    # A step is left for no other if a condition, a command or another round comes next.
    Row("complete", HAND_OVER, STEP, NOWHERE, (*_EITHER, ENGINE), (step_is_open,),
        gates=OWN_GATES, effects=(FINISH_STEP, ADOPT_PLAN)),
    Row("skip", PASS, NOWHERE, UNATTENDED, (ENGINE,), (target_is_ready, target_is_not_due),
        effects=(FINISH_STEP, SKIP_STEP)),
    Row("unskip", REOPEN, NOWHERE, UNATTENDED, (ENGINE,), (target_is_skipped, target_is_due),
        effects=(REOPEN_STEPS,)),
    Row("run", RUN, NOWHERE, UNATTENDED, (ENGINE,),
        (target_is_ready, target_is_due, command_has_to_run, no_step_is_open),
        gates=EARLIER_GATES, effects=(START_COMMAND,)),
    Row("pass", PASS, NOWHERE, UNATTENDED, (ENGINE,),
        (target_is_ready, target_is_due, command_has_run), effects=(FINISH_STEP,)),

    # The driver follows the workflow's `needs`, and not the modes' `allowed_transitions`.
    Row("enter", SET, NOWHERE, STEP, (ENGINE,), (*_ENTERABLE, target_is_not_open)),
    Row("complete", CLEAR, STEP, NOWHERE, (ENGINE,), (step_is_open,),
        gates=OWN_GATES, effects=(FINISH_STEP, ADOPT_PLAN)),
    Row("rework", SET, STEP, STEP, (ENGINE,), (target_is_finished,),
        consent=True, effects=_REWORK),

    # Moves with no workflow. A person does not move such a run, but replaces it.
    Row("rework", SET, MODE, MODE, (AGENT,), (target_is_on_the_path,),
        edge=True, consent=True, effects=(EXTEND_PATH,)),
    Row("detour", SET, MODE, DETOUR, (AGENT,), (target_is_a_detour,),
        edge=True, consent=True, effects=(FORGET_ARTIFACTS,)),
    Row("ahead", SET, MODE, MODE, (AGENT,),
        edge=True, consent=True, gates=OWN_GATES, effects=(ADOPT_PLAN, EXTEND_PATH)),
    Row("return", SET, DETOUR, MODE, (AGENT,), (target_is_the_origin,),
        gates=GATES_IF_CHANGED, effects=(ADOPT_PLAN, RESUME_VISIT)),
    Row("leave", CLEAR, MODE, CLOSED, (AGENT,),
        consent=True, gates=OWN_GATES, effects=(ADOPT_PLAN,)),
    # A workflow takes over, so the edge is the one to its first mode.
    Row("leave", START, MODE, CLOSED, (AGENT,),
        edge=True, consent=True, gates=OWN_GATES, effects=(ADOPT_PLAN,)),
)
# The machine has none of these. They are what an observed run makes of a request that it refuses.
OBSERVED = (
    *(Row("jump", SET, source, STEP, _EITHER,
          gates=OWN_GATES, effects=(ADOPT_PLAN, REOPEN_STEPS, REDO_STEPS))
      for source in (STEP, DETOUR)),
    *(Row("jump", SET, source, MODE, _EITHER, gates=OWN_GATES, effects=(ADOPT_PLAN, EXTEND_PATH))
      for source in (MODE, DETOUR)),
    *(Row("quit", CLEAR, source, CLOSED, _EITHER, gates=OWN_GATES)
      for source in (STEP, MODE, DETOUR)),
)
# fmt: on


def role_of(actor: str) -> str:
    """The role that an actor's name shows. The driver's agents have names like any other."""
    return WORKER if actor.startswith("agent:") and "/" in actor else actor.partition(":")[0]


def may_move(role: str) -> bool:
    return any(role in row.who for row in TABLE)


def sort_of(run: Progress, place: str | None) -> str:
    if place is None:
        return NOWHERE
    if place != origin_of(place):
        return DETOUR
    return STEP if run.workflow else MODE


def rows_from(run: Progress, source: str | None, also: tuple[Row, ...] = ()) -> Iterator[Row]:
    """The rows that lead out of this sort of place, in this sort of run."""
    sort, absent = sort_of(run, source), MODE if run.workflow else STEP
    return (row for row in (*TABLE, *also) if row.source == sort and row.target != absent)


def edges(run: Progress, source: str | None, verb: str, mode: str | None) -> Iterator[Row]:
    """The rows by which a verb leads from a place's mode to `mode`, if their conditions hold."""
    for row in rows_from(run, source):
        if row.verb == verb and (not row.edge or has_edge(run, source, verb, mode)):
            yield row


def has_edge(run: Progress, source: str | None, verb: str, target_mode: str | None) -> bool:
    mode = run.mode(source)
    if mode is None or mode["allowed_transitions"] is None:
        return True
    # Entering a workflow's step in the mode that is already on changes no mode.
    stays = mode["name"] == target_mode and (run.workflow is not None or verb == START)
    return stays or target_mode in mode["allowed_transitions"]


def row_of(run: Progress, kind: str, source: str | None) -> Row:
    """The row of a completed move. Rows of one kind from one sort of place have equal effects."""
    return next(row for row in rows_from(run, source, OBSERVED) if row.kind == kind)
