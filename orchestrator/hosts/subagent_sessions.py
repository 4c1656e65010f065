"""Whose subagent a session is, on hosts that give each subagent a session of its own."""

from __future__ import annotations

from orchestrator.errors import BadInput
from orchestrator.hosts import memos
from orchestrator.journal.home import state_home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.hosts.protocol import Event


def note_child(child: str, parent: str, agent_type: str | None) -> None:
    memos.leave(state_home(), memos.PARENTS, child, [_top(parent)[0], agent_type])


def identify(event: Event, own_id: str) -> None:
    """Fill in the event's session and subagent, given the id of the session that sent it."""
    event.session, event.agent_type = _top(own_id)
    event.agent = own_id if own_id != event.session else None


def require_own_subagent(event: Event, argument: str) -> None:
    """An agent that continued any other session could act as it, and type as its person (G5)."""
    if resumed := event.input.get(argument):
        top = _top(resumed)[0]
        if top == resumed or top != event.session:
            raise BadInput(
                f"The {argument} {resumed!r} is not one of this session's subagents. "
                f"Leave {argument} out, to start a new one."
            )


def _top(session: str) -> tuple[str, str | None]:
    """The top session above this one, and this one's type if it is a subagent."""
    found = memos.find(state_home(), memos.PARENTS, session)
    top, agent_type = found[1] if found else (session, None)
    return top, agent_type
