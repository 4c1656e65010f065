"""Amplifier's adapter: handlers for its kernel's events, and the `mode` tool, in its process."""

import asyncio
import os
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from amplifier_core import HookResult, ToolResult

from orchestrator.engine.run import markers
from orchestrator.engine.run.members import Caller
from orchestrator.errors import ModegateError
from orchestrator.hosts import memos, subagent_sessions
from orchestrator.hosts.amplifier.mode_state import ModeState
from orchestrator.hosts.hook import explain_failure, log_if_unexpected
from orchestrator.hosts.hook.dispatch import handle
from orchestrator.hosts.protocol import AFTER_CALL, CALL, PROMPT, SERVER, START, STOP, Event, Reply
from orchestrator.hosts.server import mode_tool
from orchestrator.journal.home import state_home

HOST = "amplifier"
PRIORITY = -20  # ahead of the hook that asks for approvals
TOOLS = {"task": "delegate"}  # Every other name is canonical already.

Data = dict[str, Any]


async def govern(coordinator: Any) -> Callable[[], Awaitable[None]]:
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
        await coordinator.mount("tools", SandboxedShell(bash, session.rewrites), name="bash")

    async def unmount() -> None:
        for remove in removers:
            remove()
        await asyncio.to_thread(memos.sweep, session.home)

    return unmount


class GovernedSession:
    """One session's handlers. None may raise, because the kernel would then go ahead (G7)."""

    def __init__(self, coordinator: Any) -> None:
        self.home = state_home()
        self.rewrites: dict[str, str] = {}  # this turn's commands -> their sandboxed form
        self._coordinator = coordinator
        self._state = ModeState(coordinator.session_state, self.caller, self.home)
        self._turn: str | None = None  # set while the model is at work
        self._parent_noted = False
        self._id, self._parent = coordinator.session_id, coordinator.parent_id
        self._read_coordinator()

    def _read_coordinator(self) -> None:
        """Call this only between tool calls: the coordinator raises while a result is handled."""
        coordinator = self._coordinator
        self._working_dir = coordinator.get_capability("session.working_dir")
        self._display = coordinator.display_system
        self._can_ask = coordinator.approval_system is not None
        self._can_rewrite = isinstance(coordinator.get("tools", "bash"), SandboxedShell)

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
        # Only a command's result is added here. `on_request` adds the guidance.
        return _injecting(reply.context if reply.notice else "")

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
        await self._ask(AFTER_CALL, data)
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
            # Nobody can type while the model works, so a switch is a person's only between turns.
            if self._turn is None and (refusal := self._state.apply_switch()):
                return Reply(block=refusal, notice=refusal)
            event = self._event(kind, data)
            if kind in (CALL, AFTER_CALL):
                self._read_call(event)
            reply = handle(event, self.home, os.environ)
            self._state.refresh()
            return reply
        except Exception as error:
            log_if_unexpected(error, host=HOST, kind=kind)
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
        if parent and not self._parent_noted:
            # Amplifier ends a subagent's id with the agent's name.
            subagent_sessions.note_child(own_id, parent, own_id.partition("_")[2] or None)
            self._parent_noted = True
        event = Event(HOST, kind, data)
        subagent_sessions.identify(event, own_id)
        event.cwd = str(self._working_dir or os.getcwd())
        event.fresh = bool(data.get("fresh")) and not parent
        event.text = event.optional("prompt") or ""
        event.can_hold = False
        return event

    def _read_call(self, event: Event) -> None:
        event.native = event.required("tool_name")
        event.tool = TOOLS.get(event.native, event.native)
        event.call_id = event.optional("tool_call_id") or event.native
        if event.kind == AFTER_CALL:
            return
        event.input = event.required("tool_input", dict)
        event.can_ask = self._can_ask
        event.batch = lambda: event.optional("parallel_group_id") or self._turn or uuid.uuid4().hex
        if event.tool == "delegate":
            subagent_sessions.require_own_subagent(event, "session_id")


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
        except Exception as error:
            log_if_unexpected(error, host=HOST, tool="mode")
            if not isinstance(error, ModegateError | OSError):
                raise  # Amplifier reports it as the tool's failure.
            return {"success": False, "error": {"code": "internal_error", "message": str(error)}}


class SandboxedShell:
    """Wraps the bash tool to run the sandboxed command, as Amplifier ignores a hook's rewrite."""

    def __init__(self, tool: Any, rewrites: Mapping[str, str]) -> None:
        self._tool = tool
        self._rewrites = rewrites

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    async def execute(self, input: Data) -> Any:
        sandboxed = self._rewrites.get(str(input.get("command")))
        return await self._tool.execute({**input, "command": sandboxed} if sandboxed else input)
