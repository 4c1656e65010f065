"""All that Temporal is told, and so all that its history holds. None of it is code."""

from dataclasses import dataclass, field

WORKFLOW, ACTIVITY = "modegate.run", "modegate.step"
ANSWER, LOOK = "answer", "look"  # signals
HANDED_OVER, WAITING = "handed over", "waiting"  # the states in which the workflow goes on
MAX_ANSWER = 16_384  # characters


@dataclass
class Turn:
    """What a worker is asked: to take a run one step on, with these signed answers."""

    run: str
    seq: int  # the remote must have at least this much of the record
    lost_after: float  # seconds without a heartbeat
    id: str = ""  # the same for every attempt
    answers: list[str] = field(default_factory=list)  # as JSON


@dataclass
class Progress:
    state: str  # that of the driver's `Ending`
    seq: int
