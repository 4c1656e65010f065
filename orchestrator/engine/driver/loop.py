"""The driver's loop. Each pass reads the run afresh and does one thing, so it can stop anywhere."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from orchestrator.engine.driver import budgets, interrupts, prompt
from orchestrator.engine.driver.agents import Agent
from orchestrator.engine.driver.folder import RunFolder
from orchestrator.engine.driver.history import History
from orchestrator.engine.driver.pool import AgentPool, Ended
from orchestrator.engine.driver.schedule import next_step
from orchestrator.engine.driver.turns import (
    CHANNEL,
    NextTurn,
    Turn,
    check_step,
    check_unit,
    engines_turn,
    try_move,
)
from orchestrator.engine.driver.units import Units
from orchestrator.engine.moves import sealing
from orchestrator.engine.moves.advancing import stop_if_unfilled
from orchestrator.engine.moves.machine import intent_for_step
from orchestrator.engine.moves.starting import take_first_baselines
from orchestrator.engine.person import Person
from orchestrator.engine.run.closing import tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.flow_notes import why_stopped
from orchestrator.engine.run.move_table import SET
from orchestrator.engine.run.notify import outbox
from orchestrator.engine.run.notify.notices import tell_of_driver_failure
from orchestrator.engine.run.quorum import how_to_sign
from orchestrator.engine.run.spending import ABOUT_A_BUDGET
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import ABOUT_A_CALL
from orchestrator.errors import ModegateError, Refused
from orchestrator.gates.wording import counted
from orchestrator.journal.chain import Event
from orchestrator.journal.events import ApprovalRequested

_LOOK_EVERY = 0.25  # seconds between looks at the record while agents work
_GATE_TRIES = 3  # the most tries in a row when the gates' results do not count


@dataclass(frozen=True)
class Answer:
    granted: bool
    reason: str = ""


class Watcher(Protocol):
    def show(self, run: Run, news: Sequence[Event]) -> None:
        """Show the run as it stands, and the events since the last call."""

    def ask(self, requests: Sequence[ApprovalRequested]) -> Answer | None:
        """Ask a person. Returns None if there is nobody to ask, or they will answer later."""


@dataclass(frozen=True)
class Ending:
    state: Literal["finished", "failed", "waiting", "interrupted", "aborted", "handed over"]
    message: str = ""
    requests: Sequence[ApprovalRequested] = ()
    seal: str | None = None  # the seal's path, relative to the worktree's root


@dataclass
class _Effort:
    """What this driver has spent on one visit to a step, or on one unit of it."""

    attempts: int = 0
    voided_checks: int = 0
    setback: str = ""  # why it needs another agent
    strayed: bool = False
    given_up: bool = False
    log: Path | None = None


class Driver:
    """Drives one run. Hold the run's folder while using it. `agents` has an agent per step."""

    def __init__(
        self,
        engine: Engine,
        folder: RunFolder,
        agents: Mapping[str, Agent],
        watcher: Watcher,
        jobs: int,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        self.history = History(folder.run)
        self._engine, self._agents, self._watcher, self._jobs = engine, agents, watcher, jobs
        self._pool = AgentPool(engine, folder)
        self._efforts: dict[tuple[str, int, int | None], _Effort] = defaultdict(_Effort)
        self._units = Units(engine, self.history, jobs, warn or engine.progress)
        # What waits for a person: a step, and the unit of it if that is built apart.
        self._waiting: set[tuple[str, str | None]] = set()
        self._unfunded: set[str] = set()  # the steps that need an agent, past a budget
        self._stale: Counter[str] = Counter()
        self._failure: Ending | None = None

    def drive(self, until: Callable[[Run], bool] = lambda run: False) -> Ending:
        """Once `until` holds, nothing new begins, and the agents at work are left to end."""
        self._until = until
        try:
            self._take_over()
            while not (ending := self._next_action()):
                pass
        except KeyboardInterrupt:
            ending = Ending("interrupted", "Interrupted.")
        except ModegateError as error:  # as when a person aborts while gates run
            ending = Ending("failed", str(error))
        finally:
            with suppress(KeyboardInterrupt), interrupts.shielded():  # it is stopping already
                self._pool.stop_all()
                self._units.clear_up(self._engine.ledger.load(self.history.run))
        run = self._refresh()
        if ending.state == "failed":
            tell_of_driver_failure(self._engine.home, run, ending.message)
        return closed(self._engine, run) if run.outcome else ending

    def _take_over(self) -> None:
        run = self._refresh()
        self._pool.clear_up(self.history.unfinished)
        self._units.clear_up(run)
        if run.in_detour:
            raise Refused(f"The run is on a detour. End it with `modegate mode {run.step}`.")
        if not run.authors and not run.done:
            take_first_baselines(self._engine, run)  # the last driver may have died taking them

    def _refresh(self) -> Run:
        news = self.history.catch_up(self._engine.store)
        run = self._engine.ledger.load(self.history.run)
        outbox.send(self._engine.home, run.id)
        self._watcher.show(run, news)
        return run

    def _next_action(self) -> Ending | None:
        run = self._refresh()
        if run.outcome:
            return Ending("finished")
        self._pool.stop_outdated(run)
        if not self._failure and self._until(run):
            self._failure = Ending("handed over")
        if not run.awaited():
            self._waiting.clear()  # answered from elsewhere, or overtaken by a rework
        self._unfunded = {s for s in self._unfunded if s in run.open and run.spending.used_up(s)}
        busy = self._pool.busy
        is_held = not run.open and bool(self._waiting)
        has_room = len(busy) < self._jobs and not (self._failure or is_held)
        if run.flow.is_used and not (self._failure or is_held) and self._engine_moved(run):
            return None
        if (parallel := self._units.step(run)) and self._unit_moved(run, parallel, has_room):
            return None
        held = self._unfunded | {step for step, _ in self._waiting}
        if parallel and not self._units.goes_in_place(run, parallel):
            held.add(parallel)
        if has_room and (step := next_step(run, busy, held)):
            self._advance(run, step)
        elif not busy:
            return self._failure or self._ask_a_person(run)
        elif ended := self._pool.wait(_LOOK_EVERY):
            self._agent_ended(run, ended)
        return None

    def _engine_moved(self, run: Run) -> bool:
        if (next_turn := engines_turn(self._engine, run)) is None:
            return False
        after = self._engine.ledger.load(run.id)
        if next_turn.turn is Turn.NOBODY:
            self._fail(next_turn.reason)
        elif next_turn.turn is not Turn.MOVED:
            self._take_turn(after, after.place, self._effort(after, after.place), next_turn)
        return True

    def _unit_moved(self, run: Run, step: str, has_room: bool) -> bool:
        """Tries a unit that is built, or else starts the agent of one that is ready."""
        for unit in self._units.built(run, step):
            effort = self._effort(run.seen_from(step, unit), step)
            if not (effort.setback or effort.given_up or (step, unit) in self._waiting):
                next_turn = check_unit(self._engine, run, step, unit)
                effort.strayed = next_turn.strayed
                after = self._engine.ledger.load(run.id)
                self._take_turn(after.seen_from(step, unit), step, effort, next_turn)
                return True
        at_work = self._pool.units_apart
        for unit in self._units.ready(run, step) if has_room and step not in self._unfunded else ():
            if unit not in at_work and (step, unit) not in self._waiting:
                view = run.seen_from(step, unit)
                self._start_agent(view, step, self._effort(view, step))
                return True
        return False

    def _effort(self, run: Run, step: str) -> _Effort:
        return self._efforts[step, run.visits[step].seq, run.active_unit(step)]

    def _advance(self, run: Run, step: str) -> None:
        if step not in run.open:
            outcome = try_move(self._engine, run, intent_for_step(run, SET, None, step))
            if not outcome.ok:
                outcome = stop_if_unfilled(self._engine, run, step, CHANNEL) or outcome
                self._fail(f"Step {step} could not be opened.", outcome.message)
            return
        effort = self._effort(run, step)
        if effort.setback or not self._is_delivered(run, step, effort):
            self._start_agent(run, step, effort)
        else:
            next_turn = check_step(self._engine, run, step)
            self._take_turn(self._engine.ledger.load(run.id), step, effort, next_turn)

    def _is_delivered(self, run: Run, step: str, effort: _Effort) -> bool:
        """Whether our agent delivered the work, or a person has seen an earlier session's work."""
        asked = [r.subject for r in run.awaited() if r.step == step]
        subjects = (*asked, *run.visits[step].replies)
        seen = any(not subject.startswith((ABOUT_A_CALL, ABOUT_A_BUDGET)) for subject in subjects)
        merged = step in self.history.just_merged
        first = not effort.attempts and run.active_unit(step) is None
        return step in self.history.delivered or (first and (seen or merged))

    def _start_agent(self, run: Run, step: str, effort: _Effort) -> None:
        if run.spending.used_up(step):
            return self._unfunded.add(step)
        agent, site, notes = self._agents[step], None, []
        if not run.focus:
            self._units.bring_home(run, step)
        elif opened := self._units.open(run, step, agent, strayed=effort.strayed):
            agent, site, notes = opened.agent, opened.site, opened.notes
        else:
            return None
        text = prompt.compose(
            self._engine,
            run,
            step,
            self.history,
            hooked=agent.hooked,
            setback=effort.setback,
            notes=notes,
        )
        effort.attempts, effort.voided_checks, effort.setback = effort.attempts + 1, 0, ""
        return self._pool.start(run, step, agent, effort.attempts, text, site)

    def _agent_ended(self, run: Run, ended: Ended) -> None:
        run = run.seen_from(ended.step, ended.unit) if ended.unit else run
        effort = self._effort(run, ended.step)
        effort.log = ended.log
        if ended.setback:
            next_turn = NextTurn(Turn.NOBODY if ended.hopeless else Turn.AGENT, ended.setback)
            self._take_turn(run, ended.step, effort, next_turn)

    def _take_turn(self, run: Run, step: str, effort: _Effort, next_turn: NextTurn) -> None:
        turn, reason, unit = next_turn.turn, next_turn.reason, run.unit_apart
        work = f"Unit {unit} of step {step}" if unit else f"Step {step}"
        own = f"agent:{self.history.sessions.get((step, unit), '') if unit else ''}"
        effort.voided_checks += turn is Turn.GATES
        asked = (r for r in run.awaited() if (r.kind, r.step) == ("call", step))
        calls = (request for request in asked if request.actor.startswith(own))
        if turn is Turn.PERSON or (turn is Turn.AGENT and any(calls)):
            self._waiting.add((step, unit))
        elif turn is Turn.AGENT and effort.attempts < run.steps[step]["attempts"]:
            effort.setback = reason
        elif turn is Turn.AGENT:
            spent, effort.given_up = counted(effort.attempts, "attempt"), True
            self._fail(f"{work} failed after {spent}.", reason, f"Its log: {effort.log}")
        elif turn is Turn.REVIEWER:
            self._count_stale_review(run, reason)
        elif turn is Turn.NOBODY or effort.voided_checks >= _GATE_TRIES:
            effort.given_up = True
            self._fail(f"{work} cannot go on.", reason)

    def _count_stale_review(self, run: Run, reason: str) -> None:
        """Count a return to a stale review. It is not rework, so `max_rework` does not limit it."""
        self._stale[run.step] += 1
        if self._stale[run.step] > run.reworks + run.steps[run.step]["attempts"]:
            self._fail(f"The code keeps changing after the review in step {run.step}.", reason)

    def _fail(self, *lines: str) -> None:
        """Start nothing more. Agents at work may finish, so that a resume need not repeat them."""
        self._failure = self._failure or Ending("failed", "\n".join(lines))

    def _ask_a_person(self, run: Run) -> Ending | None:
        """Ask a person, because nothing can move without one."""
        for step in sorted(self._unfunded)[:1]:  # with no agent at work, the amounts are final
            if refusal := budgets.ask_for_more(self._engine, run, step):
                return Ending("failed", refusal)
        person = Person(self._engine, CHANNEL)
        run, requests = person.questions(run.id)
        if requests[0].by:  # a yes at the prompt is no signature
            return Ending("waiting", f"The run waits. {how_to_sign(run, requests[0])}", requests)
        if (answer := self._watcher.ask(requests)) is None:
            return Ending("waiting", "The run waits for a person.", requests)
        run = self._engine.ledger.load(run.id)
        if all(request.seq in run.requests for request in requests):  # or another was quicker
            person.answer(run, requests, answer.granted, answer.reason)
        for step, unit in self._waiting:
            if step in run.open:  # what a person asks for is new work
                self._effort(run.seen_from(step, unit) if unit else run, step).attempts = 0
        self._waiting.clear()
        return None


def closed(engine: Engine, run: Run) -> Ending:
    """How a closed run ended. Also completes what was left undone by a kill after the finish."""
    tidy(engine.home, run.id)
    if run.outcome == "failed":
        objections = (e for e in run.evidence.values() if e.status == "failed")
        lines = [line for e in objections for line in (f"{e.gate} failed: {e.summary}", *e.details)]
        return Ending("failed", "\n".join([*lines, why_stopped(run) or ""]))
    if run.outcome != "finished":
        return Ending("aborted", f"A person aborted the run. {run.closed_because}".rstrip())
    written = sealing.write_file(run) if run.seal and Path(run.root).is_dir() else {}
    return Ending("finished", written.get("seal_note", ""), seal=written.get("seal"))
