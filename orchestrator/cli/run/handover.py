"""`modegate run --temporal`: hand a run to the workers, follow it, and bring its result here."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

from orchestrator.cli.output import warn
from orchestrator.cli.run.view import View
from orchestrator.cli.temporal.advice import how_to_answer
from orchestrator.cli.temporal.remote import Remote, as_shown, reached
from orchestrator.engine.driver.agents import Agent
from orchestrator.engine.driver.budgets import blind_spots
from orchestrator.engine.driver.folder import Options, RunFolder
from orchestrator.engine.driver.loop import Ending
from orchestrator.engine.driver.turns import CHANNEL
from orchestrator.engine.moves.sealing import file_of
from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import person
from orchestrator.engine.run.pinned_gates import all_gates
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError, Refused
from orchestrator.gates import registry
from orchestrator.hosts.headless.step_agents import StepAgents
from orchestrator.journal import away
from orchestrator.journal.approvers import ALLOWED
from orchestrator.journal.snapshot import Snapshot
from orchestrator.packs import packing
from orchestrator.packs.file import Pack
from orchestrator.packs.unpacking import compare, options_of, unpack, whereabouts
from orchestrator.temporal.store import Stored

_LOOK_EVERY = 0.5  # seconds
_HINT_AFTER = 30  # seconds with no news


@contextmanager
def handover(
    engine: Engine, address: str, keys: list[Path] | None, view: View, queue: str | None
) -> Iterator["Handover"]:
    with reached(engine, address, keys) as remote:
        view.flags = remote.flags
        yield Handover(engine, remote, view, queue)


class Handover:
    def __init__(self, engine: Engine, remote: Remote, view: View, queue: str | None) -> None:
        self._engine, self._remote, self._view, self._queue = engine, remote, view, queue
        self._store, self._server = remote.store, remote.server
        self._seen = 0

    def begin(
        self,
        snapshot: Snapshot,
        task: str,
        inputs: Mapping[str, Any],
        base: str | None,
        options: Options,
    ) -> Run:
        """The run opens in a journal that is not kept, so it never governs this worktree."""
        with self._store.passing_home() as home, Engine(self._engine.root, home) as engine:
            run = Person(engine, CHANNEL).prepare(snapshot, task, inputs=inputs, base=base).open()
            self._send(engine, run, options, None)
        self._view.begin(run, {}, None)
        self._seen, queue = run.seq, self._queue or self._store.default_queue
        self._server.wake(run.id, run.seq, queue)
        return run

    def resume(self, prefix: str, with_overrides: Callable[[Options], Options]) -> Run:
        """This machine's copy goes to the workers, if it is further on than theirs."""
        engine = self._engine
        tips = self._store.refs.tips(prefix)
        own = engine.store.run(next(iter(tips))) if tips else engine.find(prefix)
        if own and not tips:
            self._send_own(own.id, with_overrides(RunFolder(engine.home, own.id).options()), None)
        elif own and not own.closed:
            with self._store.opened(prefix) as stored:
                if compare(engine.store, own, stored.pack) == "ahead":
                    self._queue = self._queue or self._remote.queue_of(stored.pack)
                    self._send_own(own.id, with_overrides(options_of(stored.pack)), stored)
        with self._store.opened(prefix) as stored:
            pack = stored.pack
            if with_overrides(options_of(pack)) != options_of(pack) and not pack.run.outcome:
                raise Refused(
                    f"Workers keep a run's agent and options. To change them, run `modegate unpack "
                    f"{pack.run.id} --remote` first."
                )
            if not pack.run.outcome:
                self._remote.wake(pack)
                self._view.resume(pack.run)
            self._seen = pack.manifest.seq
            return pack.run

    def follow(self, run: Run, *, for_people: bool = False) -> Ending:
        try:
            problem = "" if run.outcome else self._wait(run, for_people)
        except KeyboardInterrupt:
            return self.leave(run, "interrupted")
        with self._store.opened(run.id) as stored:
            self._show(pack := stored.pack)
            ending = self._ending(pack, problem)
            self._view.end(pack.run, ending, Path("runs", run.id))
        return ending

    def leave(self, run: Run, state: Any = "handed over") -> Ending:
        if run.outcome:
            return self.follow(run)
        ending = Ending(state, "The workers go on with the run.")
        self._view.end(run, ending, Path("runs", run.id))
        return ending

    def _send_own(self, run_id: str, options: Options, after: Stored | None) -> None:
        row = self._engine.store.find(run_id)
        with packing.at_rest(self._engine, row) as run, Engine(run.root, self._engine.home) as own:
            self._send(own, run, options, after)

    def _send(self, engine: Engine, run: Run, options: Options, after: Stored | None) -> None:
        assert run.workflow
        # A worker may have an agent for a run that names none, but a wrong name is always wrong.
        agents = StepAgents(
            run.workflow, replace(options, agent_command=options.agent_command or "-")
        )
        queue = self._queue or self._store.default_queue
        tip, shared = (after.tip, after.pack.manifest.git.trees) if after else (None, [])
        self._store.save(engine, run.id, {**asdict(options), "queue": queue}, tip, shared=shared)
        away.note(self._engine.home, run.id, run.root, self._remote.flags)
        for line in _cautions(run, options, agents.agents(run.root, engine.home)):
            warn(line)

    def _wait(self, run: Run, for_people: bool) -> str:
        """Until no turn is due, or none ever will be. Returns why the last failed, if it did."""
        from orchestrator.temporal.client import NoAnswer

        told, heard = "", time.monotonic()
        while True:
            try:
                standing = self._server.standing(run.id)
                if not (standing.is_busy or (for_people and standing.is_running)):
                    return standing.problem
                note = standing.problem and f"A step will be tried again: {standing.problem}"
                if not standing.is_busy:
                    note = f"The run waits for a person. {how_to_answer(run, self._view.flags)}"
                    heard = time.monotonic()
                elif standing.is_unclaimed and time.monotonic() - heard > _HINT_AFTER:
                    note = "No worker has taken the step yet. Is `modegate worker` running?"
                if standing.seq > self._seen:
                    with self._store.opened(run.id) as stored:
                        self._show(stored.pack)
                    heard = time.monotonic()
            except NoAnswer:
                note = "The Temporal server does not answer. Still trying."
            if note and note != told:
                warn(told := note)
            time.sleep(_LOOK_EVERY)

    def _show(self, pack: Pack) -> None:
        self._view.show(pack.run, [event for event in pack.events() if event.seq > self._seen])
        self._seen = pack.manifest.seq

    def _ending(self, pack: Pack, problem: str) -> Ending:
        run, stop = pack.run, pack.manifest.stop
        if run.outcome:
            return self._bring_home(pack)
        if problem or not stop or stop.state not in ("waiting", "failed"):
            return Ending("failed", problem or "The run's Temporal workflow was stopped.")
        requests = [as_shown(pack, run.requests[int(id_)]) for id_ in stop.shown]
        approve = f"`modegate approve {run.id}"
        message = stop.message.replace(approve, approve + self._view.flags)
        return Ending(cast(Any, stop.state), message, requests)

    def _bring_home(self, pack: Pack) -> Ending:
        run, stop = pack.run, pack.manifest.stop
        message = stop.message if stop else f"The run was {run.outcome}. {run.closed_because}"
        away.forget(self._engine.home, run.id)
        if run.outcome != "finished":  # such work stays on the remote, for `unpack` to fetch
            return Ending(cast(Any, run.outcome), message)
        try:
            if unpack(self._engine, pack, person(), CHANNEL):
                warn(whereabouts(self._engine, run))
        except ModegateError as error:
            raise Refused(
                f"Run {run.id} is finished, but its work was not brought here. {error} Then run "
                f"`modegate unpack {run.id} --remote`."
            ) from error
        run.root = str(self._engine.root)
        return Ending("finished", message, seal=file_of(run) if run.seal else None)


def _cautions(run: Run, options: Options, agents: Mapping[str, Agent]) -> Iterator[str]:
    """What a person would otherwise learn only once the workers have spent something."""
    named = {step: agent for step, agent in agents.items() if agent.hooked or options.agent_command}
    yield from blind_spots(run, named)
    if any(list(run.spending.budgets(step)) for step in agents.keys() - named.keys()):
        yield "The run names no agent, so its budgets count only what the workers' agent reports."
    asks = any(registry.declared(gate.spec).needs_person for gate in all_gates(run))
    if asks and "approvers" not in run.snapshot:
        yield (
            f"The run began with no {ALLOWED}, so nobody can sign an answer for the workers. Each "
            f"approval will need `modegate unpack {run.id} --remote` first."
        )
