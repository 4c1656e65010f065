"""The agents at work. Each is bound to its step before it starts, and is recorded when it ends."""

import os
import re
import secrets
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

from orchestrator.engine.driver import interrupts
from orchestrator.engine.driver.agents import Agent, Report
from orchestrator.engine.driver.folder import RunFolder
from orchestrator.engine.driver.process import SESSION, AgentProcess, end_sessions
from orchestrator.engine.driver.schedule import edits_files, modes_of
from orchestrator.engine.run import members
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.journal import events
from orchestrator.journal.masking import mask
from orchestrator.worktree import lending
from orchestrator.worktree.apart import Site

DEFAULT_TIMEOUT = 3600.0  # seconds
_NOT_RUN = (126, 127)  # the shell's codes for "not executable" and "not found"
_SIGNALLED = 128
_UNIT = "MODEGATE_UNIT"


@dataclass(frozen=True)
class Ended:
    """How an agent ended. `setback` is empty on success. `hopeless` means a retry cannot help."""

    step: str
    log: Path
    setback: str
    hopeless: bool
    unit: str | None = None  # if it was built apart


@dataclass(frozen=True)
class _Working:
    agent: Agent
    visit: int
    since: int  # the run's last event before it started
    started: events.AgentStarted
    process: AgentProcess
    site: Site | None


class AgentPool:
    def __init__(self, engine: Engine, folder: RunFolder) -> None:
        self._engine, self._folder = engine, folder
        self._ended: SimpleQueue[str] = SimpleQueue()
        self._working: dict[str, _Working] = {}  # by session

    @property
    def busy(self) -> list[str]:
        return [working.started.step for working in self._working.values()]

    @property
    def units_apart(self) -> set[str | None]:
        return {working.started.unit for working in self._working.values() if working.site}

    @interrupts.deferred()
    def start(
        self, run: Run, step: str, agent: Agent, attempt: int, prompt: str, site: Site | None = None
    ) -> None:
        """With `site`, the agent works in that worktree, which is closed when it ends."""
        session, unit = f"driver-{secrets.token_hex(6)}", run.unit_at(step)
        name = f"{run.seq:05}-{re.sub(r'[^A-Za-z0-9_-]', '_', step)[:60]}"
        log, prompt_file = (self._folder.path / f"{name}.{kind}" for kind in ("log", "prompt"))
        prompt_file.write_text(agent.stdin(prompt), encoding="utf-8", errors="replace")
        started = events.AgentStarted(
            step=step,
            session=session,
            agent=agent.name,
            model=agent.model,
            attempt=attempt,
            unit=unit["id"] if unit else None,
            root=str(site.root) if site else None,
            log=log.relative_to(self._engine.home).as_posix(),
        )
        self._bind(run, started)
        process = AgentProcess(
            agent.command(modes_of(run, step), run.snapshot["config"]),
            cwd=started.root or run.root,
            env=self._environment(run, started),
            prompt=prompt_file,
            log=log,
            timeout=run.steps[step]["timeout"] or DEFAULT_TIMEOUT,
            on_end=lambda: self._ended.put(session),
        )
        self._working[session] = _Working(
            agent, run.visits[step].seq, run.seq, started, process, site
        )

    def wait(self, seconds: float) -> Ended | None:
        """The next agent to end, if one does in time."""
        try:
            session = self._ended.get(timeout=seconds)
        except Empty:
            return None
        return self._release(session) if session in self._working else None

    def stop_outdated(self, run: Run) -> None:
        """Stop the agents whose visit has ended, for example through another step's rework."""
        for session, working in list(self._working.items()):
            step = working.started.step
            if step not in run.open or run.visits[step].seq != working.visit:
                working.process.stop(events.STEP_LEFT)
                self._release(session, outdated=True)

    def stop_all(self) -> None:
        for working in self._working.values():
            working.process.stop(events.DRIVER_STOPPED)
        for session in list(self._working):
            self._release(session)

    def clear_up(self, unfinished: Mapping[str, events.AgentStarted]) -> None:
        """After a driver was killed: end what remains of its agents, and close their records."""
        end_sessions(unfinished)
        for started in unfinished.values():
            self._record(started, events.DRIVER_KILLED, Report())

    def _bind(self, run: Run, started: events.AgentStarted) -> None:
        step = started.step
        caller = members.Caller(started.session, run.root, host=started.agent)
        with self._engine.ledger.writing(run.id) as entry:
            entry.add(events.ENGINE, started)
            if edits_files(run, step):  # G5, for a program whose writes no hook sees
                entry.add(caller.actor, events.AuthorNoted(step=step))
            # Last, so that the next load of the run reads this event too.
            members.join(self._engine.store, run.id, caller, step)

    def _environment(self, run: Run, started: events.AgentStarted) -> dict[str, str]:
        found = {name: value for name, value in os.environ.items() if name != _UNIT}
        if started.root:
            found |= lending.variables(Path(run.root), Path(started.root), found)
        if started.unit:
            found[_UNIT] = started.unit.replace("\0", "")
        # So that `modegate tool` is found even when our own environment is not activated.
        path = os.pathsep.join([*os.get_exec_path(found), sysconfig.get_path("scripts")])
        ours = {"MODEGATE_RUN": run.id, "MODEGATE_STEP": started.step, SESSION: started.session}
        where = {"MODEGATE_HOME": self._engine.home, "PATH": path, "PWD": started.root or run.root}
        return {**found, **ours, **where}

    @interrupts.shielded()
    def _release(self, session: str, *, outdated: bool = False) -> Ended:
        working = self._working.pop(session)
        process, started = working.process, working.started
        report = working.agent.report(process.output, process.began)
        problem = _problem(process) or report.fault
        if outdated:
            problem = process.stopped  # even if it had just succeeded, the visit is over
        if working.site:
            working.site.close()
        self._record(started, problem, report, process)
        lines = [f"The agent {problem}.", *(f"  {mask(line)}" for line in report.last_words)]
        if problem:
            lines += self._refusals(working)
        hopeless = process.exit_code in _NOT_RUN or bool(problem and problem == report.fault)
        log = Path(self._engine.home, started.log)
        setback, unit = "\n".join(lines) if problem else "", started.unit if working.site else None
        return Ended(started.step, log, setback, hopeless, unit)

    def _refusals(self, working: _Working) -> list[str]:
        """What was wrong with each artifact whose last submission by this agent was refused."""
        last: dict[str, Sequence[str]] = {}
        for event in self._engine.store.events(self._folder.run, working.since, routine=False):
            if (
                isinstance(event, events.ArtifactSubmitted | events.ArtifactRefused)
                and event.step == working.started.step
            ):
                last[event.name] = (
                    event.problems if isinstance(event, events.ArtifactRefused) else ()
                )
        return [
            "\n  ".join([f"Its {name} was not accepted:", *problems])
            for name, problems in last.items()
            if problems
        ]

    def _record(
        self,
        started: events.AgentStarted,
        problem: str | None,
        report: Report,
        process: AgentProcess | None = None,
    ) -> None:
        exited = events.AgentExited(
            step=started.step,
            session=started.session,
            agent=started.agent,
            model=started.model,
            attempt=started.attempt,
            unit=started.unit,
            log=started.log,
            exit_code=process.exit_code if process else None,
            problem=problem,
            seconds=round(process.seconds, 3) if process else None,
            tokens=report.tokens,
            cost=report.cost,
        )
        store = self._engine.store
        with store.transaction():
            if (row := store.run(self._folder.run)) and not row.closed:
                with self._engine.ledger.writing(row.id, while_paused=True) as entry:
                    entry.add(events.ENGINE, exited)


def _problem(process: AgentProcess) -> str | None:
    code = process.exit_code
    if code is None:
        return process.stopped
    if code in _NOT_RUN:
        return f"could not be run (exit {code}); install what is missing, or correct the command"
    if code < 0 or _SIGNALLED < code < _SIGNALLED + 32:
        return f"was killed by signal {abs(code) % _SIGNALLED}"
    return f"exited with code {code}" if code else None
