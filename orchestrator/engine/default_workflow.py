"""The run that the config starts, with no person and no agent asking for it."""

from orchestrator.engine.moves import onward
from orchestrator.engine.moves.starting import start
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.opening import Opening
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused
from orchestrator.journal import events


def start_default(engine: Engine, caller: Caller) -> Run | None:
    """A fresh session that finds no open run starts the config's `default_workflow`."""
    catalog = engine.catalog()
    name = catalog.config()["default_workflow"]
    if name is None or engine.member(caller):
        return None
    try:
        run = start(Opening(engine, catalog.for_workflow(name), events.ENGINE, "config"))
        onward.begin(engine, run, "config", with_commands=False)  # a hook has little time
        return engine.ledger.load(run.id)
    except Refused:
        if engine.member(caller):
            return None  # another session was first
        raise
