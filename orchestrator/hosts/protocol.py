"""The terms that all hosts share: a host's `Traits`, an `Event` from it, and our `Reply`.

A host's adapter turns its payloads into events, and replies into its own format. An adapter holds
no policy and imports nothing of the engine, so that the hook starts quickly when no run is open.
"""

from __future__ import annotations

from orchestrator.errors import BadInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, Protocol

    Payload = dict[str, Any]

    class Adapter(Protocol):
        EVENTS: dict[str, str]  # a payload's `hook_event_name` -> its kind

        def read(self, event: Event, environ: Mapping[str, str]) -> None:
            """Fill in the event from its payload, or raise `BadInput`."""

        def write(self, event: Event, reply: Reply) -> Payload | None:
            """The JSON to print, if any."""

        def has_command(self, name: str, event: Event) -> bool:
            """Whether `/name` belongs to the host or the user, so that we leave it alone."""


SERVER = "modegate"  # the MCP server's name

CALL = "call"  # a tool is about to run
AFTER_CALL = "after-call"  # a tool has run
AFTER_BATCH = "after-batch"  # the agent has been handed the results of one turn's calls
START = "start"  # a session or a subagent begins, resumes or was compacted
PROMPT = "prompt"  # a message is about to go to the agent
STOP = "stop"  # the agent is ending its turn

# The hosts' other events. Nothing waits on their answer, so a hook that is sent one ignores it.
NOTICES = frozenset(
    """sessionstart sessionend setup notification precompact precompress subagentstart subagentstop
    permissionrequest permissiondenied elicitation elicitationresult interrupt stopfailure
    erroroccurred beforemodel beforetoolselection workspaceopen""".split()  # noqa: SIM905
)

# How many seconds the host waits for the hook. Most hosts let a call through after a time-out,
# so the hook gives up by itself `MARGIN` seconds earlier.
TIMEOUTS = {CALL: 60, AFTER_CALL: 60, AFTER_BATCH: 60, START: 60, PROMPT: 600, STOP: 600}
MARGIN = 10


class Traits:
    """What the shared code needs to know about a host, apart from the format of its events."""

    def __init__(
        self,
        *,
        in_process: bool = False,
        session_key: str = "session_id",
        project_variable: str = "",
        shell_marks: Mapping[str, str] | None = None,
        anonymous_shell: tuple[str, str] | None = None,
        borrowed_by: Mapping[str, str] | None = None,
        meta_call_key: str = "",
        meta_session_key: str = "",
        meta_thread_key: str = "",
    ) -> None:
        self.in_process = in_process  # it loads Modegate as a module, and never runs the hook
        self.session_key = session_key  # the payload's field for the session's id
        self.project_variable = project_variable  # tells the hook where the session began

        # Variables that the agent's shell has and a hook does not, each with how its value ends.
        self.shell_marks = shell_marks or {}
        # If the agent's shell is told no session id: the variable that marks that shell, and the
        # host's name as people know it.
        self.anonymous_shell = anonymous_shell

        # Other hosts that also run the hooks in this host's settings, each with a key that its
        # payloads have. Their adapters have `is_sender` and `has_own_hook` too.
        self.borrowed_by = borrowed_by or {}

        # Keys of an MCP request's `_meta`, for whatever the host sends there.
        self.meta_call_key = meta_call_key  # the tool call's id
        self.meta_session_key = meta_session_key
        self.meta_thread_key = meta_thread_key  # a subagent's id, or else the session's again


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
        # The host's process id. Set only if it sends AFTER_CALL and AFTER_BATCH for every call.
        self.process: str | None = None

        # CALL and AFTER_CALL
        self.tool = ""  # the canonical name: see policy.tools
        self.native = ""  # the host's own name for the tool
        self.input: Payload = {}
        self.call_id: str | None = None
        self.any_shell = False  # the agent may name the command's shell, and we are not told which
        self.can_ask = False  # the host can put a question to the person
        self.id_reaches_server = False  # the host also sends `call_id` to the MCP server
        self.batch: Callable[[], str] | None = None  # returns an id for the model's current turn

        self.fresh = False  # START: a new session, not a resumed one or a subagent
        self.window: str | None = None  # START: the host's process, if it has sessions in turn
        self.cleared = False  # START: this session replaces that process's previous one
        self.text = ""  # PROMPT: what was typed. STOP: the agent's last message
        self.can_hold = True  # STOP: the host can send the agent back to work
        self.scheduled: list[str] = []  # texts that the agent has arranged to be sent as prompts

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
