"""The end of an agent's turn, as a host reports it."""

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.stops import on_stop


def stop(project, message="Done.", *, agent=None, can_hold=True):
    with Engine(project.root) as engine:
        caller = Caller("agent", str(project.root), agent=agent)
        return on_stop(engine, caller, message, can_hold=can_hold)
