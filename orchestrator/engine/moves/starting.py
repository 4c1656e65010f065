"""Opening a run, with the baselines that its first mode needs."""

from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.opening import Opening
from orchestrator.engine.run.state import Run
from orchestrator.policy.rules import can_write


def start(opening: Opening) -> Run:
    take_first_baselines(opening.engine, opening.open())
    return opening.engine.ledger.load(opening.id)


def take_first_baselines(engine: Engine, run: Run) -> None:
    """Take the baselines now if the run begins in a writing mode, as no move will take them."""
    if run.base_tree and (mode := run.mode()) and can_write(mode):
        gates = GateRound(engine, run)
        gates.take_baselines()
        if gates.tree == run.started.tree and not gates.edits():
            with engine.ledger.writing(run.id) as entry:
                gates.record_preparations(entry)
