"""The Amplifier module `hooks-modegate`. It runs in Amplifier's process, once for each session."""

import asyncio
import os
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from amplifier_core import HookResult, ToolResult

from orchestrator.engine.run import markers
from orchestrator.engine.run.members import Caller
from orchestrator.errors import ModegateError
from orchestrator.hosts import families, mode_tool, traces
from orchestrator.hosts.amplifier_state import ModeState
from orchestrator.hosts.dispatch import handle
from orchestrator.hosts.hook import explain_failure
from orchestrator.hosts.protocol import CALL, PROMPT, RAN, SERVER, START, STOP, Event, Reply
from orchestrator.journal.home import state_home

__amplifier_module_type__ = "hook"

HOST = "amplifier"
PRIORITY = -20  # ahead of the hook that asks for approvals
TOOLS = {"task": "delegate"}  # Every other name is canonical already.

Data = dict[str, Any]


async def mount(
    coordinator: Any, config: Mapping[str, Any] | None = None
) -> Callable[[], Awaitable[None]]:
    """Govern this session, and offer it the `mode` tool."""
    session = GovernedSession(coordinator)
    handlers = {
        "session:start": session.on_start,
        "prompt:submit": session.on_prompt,
        "provider:request": session.on_request,
        "tool:pre": session.before_tool,
        "tool:post": session.after_tool,
        "orchestrator:complete": session.on_stop,
    }
    removers = [
        coordinator.hooks.register(event, handler, priority=PRIORITY, name=f"{SERVER}:{event}")
        for event, handler in handlers.items()
    ]
    await coordinator.mount("tools", ModeTool(session), name="mode")
    if bash := coordinator.get("tools", "bash"):
        await coordinator.mount("tools", Shell(bash, session.rewrites), name="bash")

    async def unmount() -> None:
        for remove in removers:
            remove()
        await asyncio.to_thread(traces.sweep, session.home)

    return unmount


class GovernedSession:
    """The kernel goes ahead when a handler raises, so none of these does (G7)."""

    def __init__(self, coordinator: Any) -> None:
        self.home = state_home()
        self.rewrites: dict[str, str] = {}  # this turn's commands -> their sandboxed form
        self._coordinator = coordinator
        self._state = ModeState(coordinator.session_state, self.caller, self.home)
        self._turn: str | None = None  # set while the model is at work
        self._introduced = False
        self._id, self._parent = coordinator.session_id, coordinator.parent_id
        self._read_coordinator()

    def _read_coordinator(self) -> None:
        """Only between calls: it raises while the kernel is handling a parallel call's result."""
        coordinator = self._coordinator
        self._working_dir = coordinator.get_capability("session.working_dir")
        self._display = coordinator.display_system
        self._can_ask = coordinator.approval_system is not None
        self._can_rewrite = isinstance(coordinator.get("tools", "bash"), Shell)

    def caller(self) -> Caller:
        event = self._event(START, {})
        return Caller(
            event.session, event.cwd, agent=event.agent, agent_type=event.agent_type, host=HOST
        )

    async def on_start(self, name: str, data: Data) -> HookResult:
        self._read_coordinator()
        await self._ask(START, {"fresh": True})
        return HookResult()

    async def on_prompt(self, name: str, data: Data) -> HookResult:
        self._read_coordinator()
        self._turn = None
        reply = await self._ask(PROMPT, data)
        if reply.block:
            return HookResult(action="deny", reason=reply.block)
        return _injecting(reply.context if reply.notice else "")  # Requests bring the guidance.

    async def on_request(self, name: str, data: Data) -> HookResult:
        self._read_coordinator()
        reply = await self._ask(START, {})
        self._turn = uuid.uuid4().hex
        self.rewrites.clear()
        return _injecting(reply.context)

    async def before_tool(self, name: str, data: Data) -> HookResult:
        reply = await self._ask(CALL, data)
        if reply.block:
            return HookResult(action="deny", reason=reply.block)
        if sandboxed := reply.changes.get("command"):
            if not self._can_rewrite:
                reason = (
                    "Modegate cannot put this command in the sandbox, as the bash tool was "
                    "mounted after it. Ask the person to list that tool in the bundle."
                )
                return HookResult(action="deny", reason=reason)
            self.rewrites[data["tool_input"].get("command")] = sandboxed
        if reply.ask:
            return HookResult(
                action="ask_user",
                reason=reply.ask,
                approval_prompt=reply.ask,
                approval_options=["Allow once", "Deny"],
                approval_default="deny",
            )
        return HookResult()

    async def after_tool(self, name: str, data: Data) -> HookResult:
        await self._ask(RAN, data)
        return HookResult()

    async def on_stop(self, name: str, data: Data) -> HookResult:
        await self._ask(STOP, data)
        self._turn = None
        return HookResult()

    async def _ask(self, kind: str, data: Data) -> Reply:
        reply = await asyncio.to_thread(self._answer, kind, data)  # Gates can take minutes.
        if reply.notice and self._display:
            self._display.show_message(reply.notice, "info", SERVER)
        return reply

    def _answer(self, kind: str, data: Data) -> Reply:
        try:
            # Nobody can type while the model works, so only between turns is a change a person's.
            if self._turn is None and (refusal := self._state.obey()):
                return Reply(block=refusal, notice=refusal)
            event = self._event(kind, data)
            if kind in (CALL, RAN):
                self._read_call(event)
            reply = handle(event, self.home, os.environ)
            self._state.refresh()
            return reply
        except Exception as error:
            if not self._may_be_governed():
                return Reply()  # G9
            said = explain_failure(error, kind)
            return Reply(block=said) if kind == CALL else Reply(notice=said)

    def _may_be_governed(self) -> bool:
        try:
            caller = self.caller()
            return markers.may_be_governed(self.home, caller.session, caller.folders)
        except OSError:
            return True

    def _event(self, kind: str, data: Data) -> Event:
        own_id, parent = self._id, self._parent
        if parent and not self._introduced:
            # Amplifier ends a subagent's id with the agent's name.
            families.note_child(own_id, parent, own_id.partition("_")[2] or None)
            self._introduced = True
        event = Event(HOST, kind, data)
        families.identify(event, own_id)
        event.cwd = str(self._working_dir or os.getcwd())
        event.fresh = bool(data.get("fresh")) and not parent
        event.text = event.optional("prompt") or ""
        event.can_hold = False
        return event

    def _read_call(self, event: Event) -> None:
        event.native = event.required("tool_name")
        event.tool = TOOLS.get(event.native, event.native)
        event.call_id = event.optional("tool_call_id") or event.native
        if event.kind == RAN:
            return
        event.input = event.required("tool_input", dict)
        event.can_ask = self._can_ask
        event.batch = lambda: event.optional("parallel_group_id") or self._turn or uuid.uuid4().hex
        if event.tool == "delegate":
            families.require_own_subagent(event, "session_id")


def _injecting(text: str) -> HookResult:
    if not text:
        return HookResult()
    return HookResult(action="inject_context", context_injection=text, ephemeral=True)


class ModeTool:
    """Each session has its own, so no argument can claim another caller (G5)."""

    name = "mode"
    description = mode_tool.DESCRIPTION
    input_schema = mode_tool.SCHEMA

    def __init__(self, session: GovernedSession) -> None:
        self._session = session

    async def execute(self, input: Data) -> ToolResult:
        result = await asyncio.to_thread(self._call, input)
        if result["error"]:  # The model is shown only the output.
            result["output"] = {**result.get("output", {}), "error": result["error"]}
        return ToolResult(**result)

    def _call(self, arguments: Data) -> Data:
        try:
            caller, home = self._session.caller(), self._session.home
            return mode_tool.call_as(caller, arguments, home, lambda progress: None)
        except (ModegateError, OSError) as error:
            return {"success": False, "error": {"code": "internal_error", "message": str(error)}}


class Shell:
    """The bash tool, running the sandboxed command. Orchestrators ignore a hook's rewrite."""

    def __init__(self, tool: Any, rewrites: Mapping[str, str]) -> None:
        self._tool = tool
        self._rewrites = rewrites

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    async def execute(self, input: Data) -> Any:
        sandboxed = self._rewrites.get(str(input.get("command")))
        return await self._tool.execute({**input, "command": sandboxed} if sandboxed else input)
