"""Whether a prompt may be an agent's doing, so that it must not count as a person's (G5).

No host says where a prompt came from. Two things can be known: that an agent scheduled this text,
and that this host is running below an agent's shell.
"""

from collections.abc import Iterator, Mapping

import psutil

from orchestrator.engine.person import SESSION_VARIABLES, governs
from orchestrator.engine.run import markers
from orchestrator.hosts import traces
from orchestrator.hosts.protocol import Event


def doubt(event: Event, home: str, environ: Mapping[str, str]) -> str | None:
    """Why the prompt is not taken as a person's, if it is not."""
    if event.agent or environ.get("MODEGATE_SESSION"):
        return "no person types into this session"
    if traces.find(home, traces.SCHEDULED, event.text.split()):
        return "an agent scheduled a prompt with these very words"
    for inherited in (environ, *_ancestors_environments()):
        if "GEMINI_CLI_IN_SHELL" in inherited and markers.all_marked(home):  # It names no session.
            return "this session was started from Gemini CLI's shell while a run is open"
        for session in filter(None, map(inherited.get, SESSION_VARIABLES)):
            # Hosts also tell a hook its own session. Only a shell's copy of that id is telling.
            own = session == event.session and not _is_agents_shell(inherited)
            if not own and governs(home, session):
                return "this session was started from the shell of an agent that a run governs"
    return None


def _is_agents_shell(environ: Mapping[str, str]) -> bool:
    marks = ("CODEX_TOOL_CALL_ID", "OPENCODE_SESSION_ID", "PI_SESSION_ID")
    return environ.get("AI_AGENT", "").endswith("_agent") or any(m in environ for m in marks)


def _ancestors_environments() -> Iterator[Mapping[str, str]]:
    """A host overwrites the session id that it inherits, but its own process still shows it."""
    for process in psutil.Process().parents():
        try:
            yield process.environ()
        except psutil.Error:  # another user's, or it has just ended
            continue
