"""What an adapter does: turn its host's payload into an `Event`, and a `Reply` into its answer.

An adapter is a module, listed in `ADAPTERS`. It holds no policy, and imports nothing of the
engine, so that a hook with no run open starts quickly.
"""

from __future__ import annotations

import sys

from orchestrator.errors import BadInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, Protocol

    Payload = dict[str, Any]

    class Adapter(Protocol):
        EVENTS: dict[str, str]  # a payload's `hook_event_name` -> its kind; others are ignored

        def read(self, event: Event, environ: Mapping[str, str]) -> None:
            """Fill in the event from its payload, or raise `BadInput`."""

        def write(self, event: Event, reply: Reply) -> Payload | None:
            """The JSON to print, if any."""

        def has_command(self, name: str, event: Event) -> bool:
            """Whether `/name` belongs to the host or the user, so that we leave it alone."""


ADAPTERS = {
    "claude-code": "orchestrator.hosts.claude_code",
    "codex": "orchestrator.hosts.codex",
    "gemini": "orchestrator.hosts.gemini",
    "opencode": "orchestrator.hosts.opencode",
    "pi": "orchestrator.hosts.pi",
}
SERVER = "modegate"  # the MCP server's name

CALL = "call"  # a tool is about to run
RAN = "ran"  # it has run
HEARD = "heard"  # the agent has been handed the results of its calls
START = "start"  # a session or a subagent begins, resumes or was compacted
PROMPT = "prompt"
STOP = "stop"  # the agent is ending its turn

# The host waits this long, in seconds. We answer sooner, as most hosts go ahead on a time-out.
TIMEOUTS = {CALL: 60, RAN: 60, HEARD: 60, START: 60, PROMPT: 600, STOP: 600}
MARGIN = 10


def adapter_for(host: str) -> Adapter:
    if host not in ADAPTERS:
        raise BadInput(f"Unknown host {host!r}. Use one of: {', '.join(ADAPTERS)}.")
    __import__(ADAPTERS[host])
    return sys.modules[ADAPTERS[host]]


class Event:
    """One message from a host, in terms that are the same for all."""

    def __init__(self, host: str, kind: str, payload: Payload) -> None:
        self.host = host
        self.kind = kind
        self.payload = payload
        self.session = ""
        self.cwd = ""
        self.project_dir: str | None = None  # where the session began, if the host says
        self.agent: str | None = None  # a subagent's id
        self.agent_type: str | None = None
        self.process: str | None = None  # of a host that sends RAN and HEARD after every call

        # CALL and RAN
        self.tool = ""  # the canonical name: see policy.tools
        self.native = ""
        self.input: Payload = {}
        self.call_id: str | None = None
        self.can_ask = False
        self.id_reaches_server = False  # the MCP request carries `call_id`, so needs no rewrite
        self.batch: Callable[[], str] | None = None  # changes with each turn of the model

        self.fresh = False  # START: a new session, not a resumed one or a subagent
        self.window: str | None = None  # START: the host process, if it outlives its sessions
        self.cleared = False  # START: it replaces that window's last session
        self.text = ""  # PROMPT: what was typed. STOP: the agent's last message
        self.can_hold = True  # STOP: the host can be made to go on
        self.scheduled: list[str] = []  # texts of the agent's that will come back as prompts

    def required(self, key: str, kind: type = str, within: Payload | None = None) -> Any:
        value = (self.payload if within is None else within).get(key)
        if not isinstance(value, kind) or value == "":
            shape = "an object" if kind is dict else "text"
            raise BadInput(f"The hook's payload needs `{key}`, as {shape}.")
        return value

    def optional(self, key: str) -> str | None:
        value = self.payload.get(key)
        return value if isinstance(value, str) and value else None


class Reply:
    """Our answer. An empty one leaves everything to the host."""

    def __init__(
        self,
        *,
        block: str = "",
        ask: str = "",
        changes: Payload | None = None,
        context: str = "",
        notice: str = "",
    ) -> None:
        self.block = block  # why the call is denied, the prompt ends here or the agent must go on
        self.ask = ask  # why the person must confirm the call
        self.changes = changes or {}  # arguments to replace in the call
        self.context = context  # for the agent
        self.notice = notice  # for the person
