"""The Python API: a thin caller of the same engine that the hook, MCP server and CLI use."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self
from uuid import uuid4

from orchestrator.audit import relay
from orchestrator.engine import pausing
from orchestrator.engine.calls.guard import Guard
from orchestrator.engine.people_only import require_person
from orchestrator.engine.person import Person
from orchestrator.engine.report import report
from orchestrator.engine.run import status
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.errors import BadInput, StoreError
from orchestrator.guidance.compose import baseline, invariant
from orchestrator.policy.decide import Decision
from orchestrator.policy.tools import Call

_Key = str | os.PathLike[str] | None


@dataclass(frozen=True)
class ModeResult:
    """The mode tool's result. `error` has `code` and `message`, and is None on success."""

    success: bool
    output: dict[str, Any]
    error: dict[str, Any] | None


class Orchestrator:
    """The runs of one worktree, as a person handles them. It may be shared between threads.

    `home` is the state folder, by default $MODEGATE_HOME or the user's own.
    """

    def __init__(
        self, path: str | os.PathLike[str] = ".", *, home: str | os.PathLike[str] | None = None
    ) -> None:
        first = Engine(path, os.fspath(home) if home else None)
        self._first, self._home = first, first.home
        self._below = os.path.relpath(os.path.realpath(path), first.root)
        self._idle = [first]
        self._lock = threading.Lock()
        self._batches: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the journal. An open run stays open."""
        with self._lock:
            for engine in self._idle:
                engine.close()

    def session(self, id: str) -> "Session":
        """An agent's view. Sessions are told apart by `id` alone."""
        if not id:
            raise BadInput("A session needs an id, such as 'agent-1'.")
        require_person(self._home, unless=id)
        return Session(self, Caller(id, self._folder()))

    def status(self, run: str | None = None) -> dict[str, Any]:
        """What `modegate status --json` prints."""
        with self._engine() as engine:
            row = engine.find(run)
            relay.catch_up(engine, row.id if row else None, engine.progress)
            return report(engine, row)

    def start(
        self,
        workflow: str,
        task: str = "",
        *,
        inputs: Mapping[str, Any] | None = None,
        base: str | None = None,
    ) -> str:
        """Starts a workflow, and returns the run's id. Any commands that come first are run.

        With `base`, a revision, all that differs from where HEAD left it is part of the change.
        """
        with self._person() as person:
            return person.start(workflow, task or "", inputs, base)[0].id

    def set_mode(self, name: str | None) -> ModeResult:
        """Sets a bare mode, or moves a workflow through its gates. None or "off" leaves."""
        with self._person() as person:
            if name is None or name == "off":
                return ModeResult(True, {"message": person.mode_off()}, None)
            outcome = person.set_mode(name)
        output = {"gates": [check.report for check in outcome.checks]}
        error = None if outcome.ok else {"code": outcome.code, "message": outcome.text}
        return ModeResult(outcome.ok, output, error)

    def approve(
        self, run: str | None = None, *, for_run: bool = False, sign: _Key = None
    ) -> list[dict[str, Any]]:
        """Grants what waits for a person, and returns what that was.

        With `for_run`, it grants that kind of call for the rest of the run. `sign` is the SSH key
        to sign with, which a named approval needs.
        """
        return self._answer(run, True, "", sign, for_run)

    def reject(
        self, run: str | None = None, *, reason: str = "", sign: _Key = None
    ) -> list[dict[str, Any]]:
        """Refuses what waits for a person. The agent is given the reason."""
        return self._answer(run, False, reason, sign)

    def waive(self, gate: str, reason: str, run: str | None = None, *, sign: _Key = None) -> None:
        """Lets one run go on without one gate. The record and the seal say so."""
        with self._person() as person:
            person.waive(gate, reason, run, os.fspath(sign) if sign else None)

    def pause(self, run: str | None = None, *, reason: str = "") -> str:
        """Lifts the run from the worktree, and returns its id."""
        with self._person() as person:
            return pausing.pause(person, run, reason).id

    def resume(self, run: str | None = None, *, here: bool = False) -> str:
        """Puts a paused run back. With `here`, it goes on in the branch that is checked out."""
        with self._person() as person:
            return pausing.resume(person, run, here=here).id

    def abort(self, run: str | None = None, *, reason: str = "") -> None:
        with self._person() as person:
            person.abort(run, reason)

    def _answer(
        self, run_id: str | None, granted: bool, reason: str, sign: _Key, for_run: bool = False
    ) -> list[dict[str, Any]]:
        with self._person() as person:
            run, requests = person.questions(run_id, for_run=for_run)
            key = os.fspath(sign) if sign else None
            person.answer(run, requests, granted, reason, for_run=for_run, key=key)
            run = person.engine.ledger.load(run.id)
        return [status.request_summary(request, run) for request in requests]

    def _folder(self) -> str:
        """The folder that was given, wherever its worktree is now."""
        with self._lock:
            return os.path.normpath(self._first.root / self._below)

    @contextmanager
    def _person(self) -> Iterator[Person]:
        require_person(self._home)
        with self._engine() as engine:
            with suppress(StoreError):  # each action deals with a journal that cannot be used
                engine.catch_up()
            with relay.around_a_persons_command(engine):
                yield Person(engine, "api")

    @contextmanager
    def _engine(self) -> Iterator[Engine]:
        """An engine serves one thread at a time, so overlapping calls each borrow their own."""
        with self._lock:
            engine = (
                self._idle.pop() if self._idle else Engine(self._first.require_root(), self._home)
            )
        try:
            yield engine
        finally:
            with self._lock:
                self._idle.append(engine)


class Session:
    """One agent. Get it from `Orchestrator.session`."""

    def __init__(self, orchestrator: Orchestrator, caller: Caller) -> None:
        self._orchestrator = orchestrator
        self._who = caller

    @property
    def _caller(self) -> Caller:
        who, folder = self._who, self._orchestrator._folder()
        return Caller(who.session, folder, agent=who.agent, agent_type=who.agent_type)

    def subagent(self, id: str, type: str | None = None) -> "Session":
        """A subagent of this session. `type` is what a mode's `delegates` goes by."""
        caller = self._caller
        return Session(
            self._orchestrator, Caller(caller.session, caller.cwd, agent=id, agent_type=type)
        )

    def decide(self, tool: str, input: Mapping[str, Any] | None = None) -> Decision:
        """Judges and records a call. After `ask`, `Orchestrator.approve` grants that call once."""
        caller, batches = self._caller, self._orchestrator._batches
        # A call that begins after another has returned has read its warning; an overlapping one
        # shares its marker.
        batch = batches.setdefault(caller.actor, uuid4().hex)
        with self._orchestrator._engine() as engine:
            decision = Guard(engine.home, engine.store).decide(
                caller,
                Call(tool, input or {}, caller.cwd),
                can_ask=False,
                batch=lambda: batch,
                pending_verdict="ask",
            )
        batches.pop(caller.actor, None)
        return decision

    def mode(self, operation: str, **arguments: Any) -> ModeResult:
        """Calls the mode tool."""
        with self._orchestrator._engine() as engine:
            result = relay.call_mode_tool(
                engine, self._caller, {**arguments, "operation": operation}
            )
        return ModeResult(**result)

    def guidance(self) -> str:
        """All that this agent should read now: the invariant layer, then the active mode's."""
        with self._orchestrator._engine() as engine:
            text = Guard(engine.home, engine.store).guidance(self._caller) or baseline(
                engine.catalog().for_mode(None)
            )
        return "\n\n".join(filter(None, [invariant(), text]))
