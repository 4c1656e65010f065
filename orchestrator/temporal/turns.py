"""What a worker does with one turn: fetch the run, drive it for a step, and save it."""

import json
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

from orchestrator.engine import signed
from orchestrator.engine.driver.budgets import blind_spots
from orchestrator.engine.driver.folder import Options, RunFolder
from orchestrator.engine.driver.loop import Driver, Ending
from orchestrator.engine.moves.shell import run_shell
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused
from orchestrator.gates.commands.process import excerpt
from orchestrator.hosts.headless.step_agents import StepAgents, prove_hooks
from orchestrator.hosts.setup.install import install
from orchestrator.hosts.setup.project import Project
from orchestrator.journal import chain, events
from orchestrator.journal.masking import mask
from orchestrator.packs import readiness
from orchestrator.packs.file import Stop
from orchestrator.packs.unpacking import options_of
from orchestrator.temporal.messages import WAITING, Progress, Turn
from orchestrator.temporal.store import RunStore, Stored, Visit
from orchestrator.worktree.travel import clones

CHANNEL = "temporal"
_SETUP_TIMEOUT = 3600.0  # seconds


class Dropped(BaseException):
    """The turn is no longer this worker's. No handler of the engine's may take it for a failure."""


@dataclass(frozen=True)
class Post:
    """A worker's place and settings."""

    store: RunStore
    options: Options  # for a run that names no agent
    setup: str | None
    tell: Callable[[str, chain.Event | str], None]  # a run's id, and its news


def take(post: Post, turn: Turn, dropped: Event) -> Progress:
    with post.store.opened(turn.run) as stored:
        run, manifest = stored.pack.run, stored.pack.manifest
        if manifest.seq < turn.seq:
            raise Refused(
                f"The remote has {manifest.seq} events of run {run.id}, and it had {turn.seq}. Its "
                "ref was set back, so commands could run twice. Restore the ref."
            )
        if run.outcome:
            return Progress(run.outcome, manifest.seq)
        if (stop := manifest.stop) and stop.turn == turn.id:  # only the reply was lost
            return Progress(stop.state, manifest.seq)
        answers = [answer for text in turn.answers if (answer := _usable(post, run, text))]
        if stop and not answers and (stop.state == WAITING or turn.answers):
            return Progress(stop.state, manifest.seq)
        return _visit(post, stored, turn, answers, dropped)


def _usable(post: Post, run: Run, text: str) -> object:
    try:
        signed.check(run, answer := json.loads(text))
    except (RecursionError, Refused, ValueError) as error:
        post.tell(run.id, f"An answer was refused: {error}")
        return None
    return answer


def _visit(
    post: Post, stored: Stored, turn: Turn, answers: Sequence[object], dropped: Event
) -> Progress:
    workflow, options = stored.pack.run.workflow, options_of(stored.pack)
    assert workflow
    if not (options.agent or options.agent_command):
        options = replace(post.options, jobs=options.jobs)
    agents = StepAgents(workflow, options)
    prepare = partial(_prepare, post, turn.run, agents)
    with post.store.visiting(stored, events.ENGINE, CHANNEL, prepare) as visit:
        engine, home = visit.engine, post.store.home
        prove_hooks(engine.root, agents.hosts)
        if gates := readiness.lacking(
            engine.ledger.load(turn.run), stored.pack.manifest.cannot_run
        ):
            post.tell(turn.run, readiness.listed(gates))  # it quotes commands, so not to Temporal
            raise Refused(
                f"A worker cannot run these gates: {', '.join(gates)}. It printed why. Install "
                "what they need with `modegate worker --setup CMD`, or waive them."
            )
        for answer in answers:
            with suppress(Refused):  # an earlier one has settled its request
                signed.accept(engine, answer, CHANNEL)
        try:
            ending = _drive(post, visit, agents, options.jobs, stored.pack.manifest.seq, dropped)
        finally:
            _keep_logs(RunFolder(engine.home, turn.run).path, RunFolder(home, turn.run).path)
        shown = {str(request.seq): list(request.lines) for request in ending.requests}
        message = ending.message.replace(engine.home, home)
        visit.save(Stop(turn=turn.id, state=ending.state, message=message, shown=shown))
        return Progress(ending.state, engine.store.find(turn.run).seq)


def _prepare(post: Post, run: str, agents: StepAgents, root: Path) -> None:
    if post.setup:
        ran = run_shell(
            post.setup,
            cwd=str(root),
            env=os.environ,
            timeout=_SETUP_TIMEOUT,
            prefix=(),
            on_wait=lambda seconds: None,
        )
        if ran.exit_code != 0:
            post.tell(run, "\n".join(excerpt(mask(f"{ran.stdout.text}\n{ran.stderr.text}"))))
            raise Refused("The worker's --setup command failed. The worker printed its output.")
    if agents.hosts:
        changed = install(Project(root), agents.hosts)
        clones.ignore(root, [each.path for each in changed if each.action == "created"])


def _drive(
    post: Post, visit: Visit, agents: StepAgents, jobs: int, seen: int, dropped: Event
) -> Ending:
    engine, watcher = visit.engine, _Watcher(post, seen, dropped)
    engine.progress = partial(post.tell, visit.run)
    engine.keep_safe = partial(_keep_safe, visit)
    with (folder := RunFolder(engine.home, visit.run)).held():
        chosen = agents.agents(str(engine.root), engine.home)
        for line in blind_spots(engine.ledger.load(visit.run), chosen):
            post.tell(visit.run, line)
        return Driver(engine, folder, chosen, watcher, jobs).drive(watcher.has_taken_a_step)


def _keep_safe(visit: Visit) -> None:
    """The engine would take a failure here for the run's own, and go on to save that."""
    try:
        visit.save()
    except Exception as error:
        raise Dropped from error


def _keep_logs(step: Path, machine: Path) -> None:
    machine.mkdir(parents=True, exist_ok=True)
    for file in (*step.glob("*.log"), *step.glob("*.prompt")):
        shutil.move(file, machine / file.name)


class _Watcher:
    def __init__(self, post: Post, seen: int, dropped: Event) -> None:
        self._post, self._seen, self._dropped = post, seen, dropped
        self._agents: set[str] = set()
        self._stepped = self._reopened = False

    def show(self, run: Run, news: Sequence[chain.Event]) -> None:
        for event in (event for event in news if event.seq > self._seen):
            self._post.tell(run.id, event)
            if isinstance(event, events.AgentStarted):
                self._agents.add(event.session)
            elif isinstance(event, events.AgentExited):
                self._agents.discard(event.session)
            elif isinstance(event, events.TransitionFired):
                self._reopened |= event.kind == "reopen"
                self._stepped |= event.source in run.done or event.kind == "pass"
        if self._dropped.is_set() and self._agents:  # gates and commands are left to end
            raise Dropped

    def ask(self, requests: Sequence[events.ApprovalRequested]) -> None:
        return None

    def has_taken_a_step(self, run: Run) -> bool:
        """The finish goes with the last step. So do reviews that it reopens: one driver must count
        those, to notice if they never end.
        """
        has_more = len(run.done) < len(run.steps) and not self._reopened
        return self._dropped.is_set() or (self._stepped and has_more)
