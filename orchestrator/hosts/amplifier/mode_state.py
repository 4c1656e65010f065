"""The session state through which Amplifier's command line shows and switches modes.

Its `/mode` only writes a name there. We take that as the person's wish, and then write back the
mode that is really on.
"""

import os
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

from orchestrator.engine.calls.guard import Guard
from orchestrator.engine.person import Person
from orchestrator.engine.run.members import Caller
from orchestrator.errors import ModegateError, Refused
from orchestrator.hosts.hook.lifecycle import engine_for
from orchestrator.hosts.hook.prompt_origin import why_not_a_person
from orchestrator.hosts.protocol import PROMPT, Event

ACTIVE = "active_mode"


class Listing(NamedTuple):
    name: str
    description: str
    source: str
    advertised: bool


class ModeState:
    def __init__(self, state: dict[str, Any], caller: Callable[[], Caller], home: str) -> None:
        self._state = state
        self._caller = caller
        self._home = home
        self._shown: str | None = None
        state.setdefault(ACTIVE, None)
        state["mode_discovery"] = self

    def apply_switch(self) -> str:
        """Make the switch that the person asked for, if any. Returns why it was refused."""
        wanted, caller = self._state.get(ACTIVE), self._caller()
        if wanted == self._shown or caller.agent:
            return ""
        self._state[ACTIVE] = self._shown
        try:
            self._switch(caller, wanted)
        except ModegateError as error:
            return f"Modegate did not switch the mode. {error}"
        self.refresh()
        return ""

    def _switch(self, caller: Caller, wanted: str | None) -> None:
        event = Event(caller.host, PROMPT, {})
        event.session = caller.session
        if why := why_not_a_person(event, self._home, os.environ):
            raise Refused(f"Only a person may, and {why}.")
        with engine_for(caller, self._home) as engine:
            person, member = Person(engine, caller.host, caller), engine.member(caller)
            if member and member.mode == wanted:  # as when a resumed session's state is restored
                return
            if wanted:
                if not (outcome := person.set_mode(wanted)).ok:
                    raise Refused(outcome.message)
            elif member and member.row.workflow:  # Repeating a shortcut also clears the name.
                raise Refused("That would abort the workflow. To do so, send `modegate mode off`.")
            else:
                person.mode_off()

    def refresh(self) -> None:
        with closing(Guard(self._home)) as guard:
            member = guard.member(self._caller())
        self._shown = self._state[ACTIVE] = member.mode if member else None

    # Amplifier's command line calls the methods below.

    def find(self, name: str) -> Listing | None:
        return next((mode for mode in self.list_modes() if mode.name == name), None)

    def list_modes(self) -> list[Listing]:
        with engine_for(self._caller(), self._home) as engine:
            modes = sorted(engine.catalog().modes().items())
        return [Listing(n, m["description"], m["source"], m["advertised"]) for n, m in modes]

    def get_shortcuts(self) -> dict[str, str]:
        try:
            with engine_for(self._caller(), self._home) as engine:
                return engine.catalog().shortcuts()
        except ModegateError:  # This is called at start-up, which a broken file must not stop.
            return {}
