"""Tells a person's process from one that a governed agent started, by its environment (G5)."""

import os

from orchestrator.engine.moves.gate_inputs import GATE_SESSION
from orchestrator.engine.run import markers
from orchestrator.errors import Refused

SESSION_VARIABLES = (
    "MODEGATE_SESSION",
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "GEMINI_SESSION_ID",
    "OPENCODE_SESSION_ID",
    "PI_SESSION_ID",
    "COPILOT_AGENT_SESSION_ID",
)
# These shells do not carry the id of the session that the hook sees, or not in a subagent.
ANONYMOUS_SHELLS = ("GEMINI_CLI_IN_SHELL", "COPILOT_AGENT_SESSION_ID", "CURSOR_AGENT")


def governs(home: str, session: str) -> bool:
    """Whether an open run governs this session. It works without the journal."""
    marked = markers.all_marked(home)
    if session.startswith(GATE_SESSION):
        return session.removeprefix(GATE_SESSION) in marked
    return any(session in keys for keys in marked.values())


def require_person(home: str, *, unless: str | None = None) -> None:
    """Refuse a process that a governed agent started, unless it is the session named."""
    carried = {name: os.environ[name] for name in SESSION_VARIABLES if os.environ.get(name)}
    if unless in carried.values():
        return
    signs = [name for name, session in carried.items() if governs(home, session)]
    if markers.all_marked(home):  # any open run may be the one that governs such a shell
        signs += filter(os.environ.get, ANONYMOUS_SHELLS)
    if signs:
        raise Refused(
            f"This is for people, and {signs[0]} shows that it comes from a governed agent's "
            "session. An agent: ask the person. A person: run it in a terminal of your own."
        )
