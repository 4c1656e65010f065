"""The MCP server, which offers the `mode` tool."""

import asyncio
import io
import json
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from orchestrator.engine.run.members import Caller
from orchestrator.errors import ModegateError
from orchestrator.gates.environment.host import take_from_host
from orchestrator.guidance.compose import invariant
from orchestrator.hosts import HOSTS, all_traits, memos, traits_of
from orchestrator.hosts.hook import caller_tickets, log_if_unexpected
from orchestrator.hosts.protocol import SERVER
from orchestrator.hosts.server import resident
from orchestrator.hosts.server.jobs import Job, Jobs, Result
from orchestrator.hosts.server.mode_tool import DESCRIPTION, SCHEMA, call_as
from orchestrator.journal.home import state_home

Context = ServerRequestContext[Any]

HEARTBEAT = 2  # seconds between reports of progress, which most hosts take as a sign of life
CALL_ID_KEYS = [traits.meta_call_key for traits in all_traits() if traits.meta_call_key]
HOOK_MISSED = (
    "Modegate's hook did not see this call, so nothing is enforcing the mode in this session. "
    "Tell the person to run `modegate doctor`."
)


class ModeServer:
    def __init__(self, home: str, cwd: str) -> None:
        self._home = home
        self._cwd = cwd
        self._jobs = Jobs()
        self._own_session = f"mcp-{uuid.uuid4()}"
        self.server: Server[Any] = Server(
            SERVER,
            instructions=invariant(),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        tool = types.Tool(name="mode", description=DESCRIPTION, input_schema=SCHEMA)
        return types.ListToolsResult(tools=[tool])

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments, meta = params.arguments or {}, dict(context.meta or {})
        call_id = next((meta[key] for key in CALL_ID_KEYS if key in meta), None)
        try:
            if params.name == "mode":
                return await self._call_mode(context, arguments, meta, call_id)
            if params.name == resident.TOOL and call_id is None:  # Only a model's call has an id.
                return _text(resident.answer(arguments, meta))
        except Exception as error:
            if not self._jobs.raised(error):
                log_if_unexpected(error, tool=params.name)
            if not isinstance(error, ModegateError | OSError | ValueError):
                raise  # The SDK reports it to the host.
            return _text(f"Modegate could not take this call. {error}", failed=True)
        return _text(f"There is no tool '{params.name}'. Call `mode`.", failed=True)

    async def _call_mode(
        self, context: Context, arguments: dict[str, Any], meta: dict[str, Any], call_id: object
    ) -> types.CallToolResult:
        ticketed = caller_tickets.redeem(self._home, call_id, arguments)
        caller = ticketed or self._caller_without_ticket(meta)

        def work(progress: Callable[[str], None]) -> Result:
            return call_as(caller, arguments, self._home, progress)

        job = self._jobs.begin(caller.actor, arguments, work)
        result = await _wait(context, job)
        self._jobs.delivered(caller.actor, job)
        if call_id and not ticketed:
            result = {**result, "warning": HOOK_MISSED}
        # A refusal is not marked as an error, because hosts cut an error's text short.
        return _text(json.dumps(result, ensure_ascii=False))

    def _caller_without_ticket(self, meta: dict[str, Any]) -> Caller:
        """Who the host says is calling. The agent writes the arguments, so they never count."""
        bound = os.environ.get("MODEGATE_SESSION")
        if not os.path.isdir(self._cwd):
            with suppress(OSError):
                self._cwd = os.getcwd()  # the folder was renamed, and this process went with it
        for host in HOSTS:
            traits = traits_of(host)
            if traits.meta_session_key and isinstance(
                session := meta.get(traits.meta_session_key), str
            ):
                agent = thread if (thread := meta.get(traits.meta_thread_key)) != session else None
                return Caller(bound or session, self._cwd, agent=agent, host=host)
        return Caller(bound or self._own_session, self._cwd, host="driver" if bound else "mcp")


async def _wait(context: Context, job: Job) -> Result:
    pending, waited = asyncio.wrap_future(job.future), 0
    while not (await asyncio.wait([pending], timeout=HEARTBEAT))[0]:
        waited += HEARTBEAT
        await context.session.report_progress(waited, None, job.progress)
    return pending.result()


def _text(text: str, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)


def _input() -> TextIO:
    """Standard input, without a `server/discover` that the host has stopped waiting for.

    After a slow start, a host falls back on `initialize`. The SDK would answer the first and then
    refuse the second.
    """
    stream = open(os.dup(0), "rb")  # noqa: SIM115
    with open(os.devnull, "rb") as nothing:  # so that no child can read the host's messages
        os.dup2(nothing.fileno(), 0)
    first, _, rest = stream.peek().partition(b"\n")
    if b'"server/discover"' in first and b'"initialize"' in rest:
        stream.readline()
    return io.TextIOWrapper(stream, "utf-8", "replace")


def serve() -> None:
    home = state_home()
    memos.sweep(home)
    take_from_host()
    server = ModeServer(home, os.getcwd()).server

    async def run() -> None:
        async with stdio_server(anyio.wrap_file(_input())) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())
