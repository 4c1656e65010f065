"""Answers that a driver gets from elsewhere than its own terminal."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Annotated

import typer

from orchestrator.audit import relay
from orchestrator.cli.output import warn
from orchestrator.engine.driver.loop import Ending
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.quorum import how_to_sign
from orchestrator.engine.run.state import Run
from orchestrator.journal.approvers import ALLOWED

Store = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="MODEGATE_STORE",
        help="The team's PostgreSQL, through which people answer this run.",
    ),
]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for people's answers, and do not exit.")]
_LOOK_EVERY = 2.0  # seconds


@dataclass
class Elsewhere:
    url: str | None
    wait: bool
    _told: set[str] = field(default_factory=set)

    def attend(
        self, engine: Engine, run: Run, drive: Callable[[], Ending], resuming: Callable[[Run], None]
    ) -> Ending:
        """Drives the run, and again whenever an answer has come."""
        if self.url and "approvers" not in run.snapshot:
            warn(f"The store is not used, as nobody can sign: the run began with no {ALLOWED}.")
            self.url = None
        elif self.url:
            relay.remember(engine.home, run, self.url)
        self.url = self.url or relay.store_of(engine.home, run)
        self._exchange(engine, run)
        ending = drive()
        while ending.state == "waiting" and self._is_answered(engine, run, ending):
            resuming(engine.ledger.load(run.id))
            ending = drive()
        if ending.state != "waiting":
            self._exchange(engine, run)
            return ending
        return replace(ending, message=self._advice(engine.ledger.load(run.id), ending))

    def _is_answered(self, engine: Engine, run: Run, ending: Ending) -> bool:
        asked = {*engine.ledger.load(run.id).requests, *(each.seq for each in ending.requests)}
        with suppress(KeyboardInterrupt):
            while True:
                self._exchange(engine, run)
                run = engine.ledger.load(run.id)
                if not asked <= run.requests.keys():
                    return True
                if not self.wait:
                    break
                self._once(self._advice(run, ending))
                time.sleep(_LOOK_EVERY)
        return False

    def _advice(self, run: Run, ending: Ending) -> str:
        named = [each for each in ending.requests if each.by and each.seq in run.requests]
        text = f"The run waits. {how_to_sign(run, named[0])}" if named else ending.message
        unsaid = self.url and "--store" not in text
        return f"{text} From another machine, add --store URL." if unsaid else text

    def _exchange(self, engine: Engine, run: Run) -> None:
        if self.url:
            relay.exchange(engine, run.id, self.url, self._once)

    def _once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            warn(text)
