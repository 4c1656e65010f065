"""Whether an agent may have caused a prompt, which then must not count as a person's (G5).

No host says where a prompt came from. We can still tell two things: whether an agent scheduled
this text, and whether the host was started from an agent's shell.
"""

from collections.abc import Iterator, Mapping

import psutil

from orchestrator.engine.people_only import SESSION_VARIABLES, governs
from orchestrator.engine.run import markers
from orchestrator.hosts import all_traits, memos
from orchestrator.hosts.protocol import Event


def why_not_a_person(event: Event, home: str, environ: Mapping[str, str]) -> str | None:
    """The reason to distrust the prompt, or None if it counts as a person's."""
    if event.agent or environ.get("MODEGATE_SESSION"):
        return "no person types into this session"
    if memos.find(home, memos.SCHEDULED, event.text.split()):
        return "an agent scheduled a prompt with these very words"
    anonymous_shells = [t.anonymous_shell for t in all_traits() if t.anonymous_shell]
    for inherited in (environ, *_ancestors_environments()):
        for variable, host in anonymous_shells:
            # Such a shell does not say whose it is, so any open run has to count.
            if variable in inherited and markers.all_marked(home):
                return f"this session was started from {host}'s shell while a run is open"
        for session in filter(None, map(inherited.get, SESSION_VARIABLES)):
            # A host gives its hooks their own session's id too. So that id shows an agent at work
            # only in the environment of an agent's shell.
            own = session == event.session and not _is_agents_shell(inherited)
            if not own and governs(home, session):
                return "this session was started from the shell of an agent that a run governs"
    return None


def _is_agents_shell(environ: Mapping[str, str]) -> bool:
    marks = (mark for traits in all_traits() for mark in traits.shell_marks.items())
    return any(name in environ and environ[name].endswith(ending) for name, ending in marks)


def _ancestors_environments() -> Iterator[Mapping[str, str]]:
    """A host hides the session id it inherited from its hooks, but its own process keeps it."""
    for process in psutil.Process().parents():
        try:
            yield process.environ()
        except psutil.Error:  # another user's, or it has just ended
            continue
