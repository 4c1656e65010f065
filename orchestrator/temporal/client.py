"""What a person's commands ask of Temporal. None of it needs a worker to be there."""

import asyncio
import json
import os
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, Self, TypeVar

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import FailureError
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.errors import BadInput, ModegateError
from orchestrator.temporal import messages
from orchestrator.temporal.messages import Turn

T = TypeVar("T")
LOST_AFTER = "MODEGATE_LOST_AFTER"
_STARTED = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
_PATIENCE = timedelta(seconds=30)


class NoAnswer(ModegateError):
    """The server is away. The run is safe on the remote."""


@dataclass(frozen=True)
class Standing:
    seq: int  # how much of the record the workflow knows the remote to have
    is_busy: bool  # a turn is queued or under way
    is_unclaimed: bool = False  # no worker has it
    problem: str = ""  # why the last attempt at a turn failed
    is_running: bool = False  # if it is not busy too, it waits for a signal


async def connect(address: str) -> Client:
    """The namespace, TLS and API key come from Temporal's own variables and config file."""
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        return await Client.connect(**settings, runtime=_runtime())
    except (RuntimeError, ValueError) as error:
        raise NoAnswer(
            f"No Temporal server answers at '{address}': {error}. Give its HOST:PORT, or start one "
            "with `temporal server start-dev`."
        ) from error


@cache
def _runtime() -> Runtime:
    """The SDK's warnings are of calls that it tries again, or gives up at a shutdown."""
    errors_only = LoggingConfig(filter=TelemetryFilter(core_level="ERROR", other_level="ERROR"))
    return Runtime(telemetry=TelemetryConfig(logging=errors_only))


class Server:
    def __init__(self, address: str) -> None:
        self._address, self._runner = address, asyncio.Runner()
        self._lost_after = _lost_after()

    def __enter__(self) -> Self:
        try:
            self._client = self._runner.run(connect(self._address))
        except BaseException:
            self._runner.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.close()

    def wake(self, run: str, seq: int, queue: str, answer: object = None) -> None:
        """Signals the run's workflow, which is started if it is not running."""
        starting = self._client.start_workflow(
            messages.WORKFLOW,
            Turn(run, seq, self._lost_after),
            id=_workflow_id(run),
            task_queue=queue,
            start_signal=messages.ANSWER if answer else messages.LOOK,
            start_signal_args=[json.dumps(answer)] if answer else [],
            rpc_timeout=_PATIENCE,
        )
        self._call(starting)

    def cancel(self, run: str) -> None:
        async def cancel() -> None:
            try:
                await self._client.get_workflow_handle(_workflow_id(run)).cancel()
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:  # it has ended already
                    raise

        self._call(cancel())

    def standing(self, run: str) -> Standing:
        return self._call(self._standing(run))

    async def _standing(self, run: str) -> Standing:
        handle = self._client.get_workflow_handle(_workflow_id(run))
        try:
            found = await handle.describe(rpc_timeout=_PATIENCE)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return Standing(0, False, problem="The Temporal server has no workflow for the run.")
        raw, memo = found.raw_description, await found.memo()
        seq = int(memo.get("seq", 0))
        if found.status == WorkflowExecutionStatus.RUNNING:
            waits = memo.get("state") == messages.WAITING
            problems = (each.last_failure.message for each in raw.pending_activities)
            is_busy = not waits or raw.HasField("pending_workflow_task")
            taken = (each.state == _STARTED for each in raw.pending_activities)
            return Standing(seq, is_busy, not any(taken), next(problems, ""), is_running=True)
        try:
            await handle.result(rpc_timeout=_PATIENCE)
        except WorkflowFailureError as failure:
            cause = failure.cause.__cause__ or failure.cause
            problem = cause.message if isinstance(cause, FailureError) else ""
            return Standing(seq, False, problem=problem)
        return Standing(seq, False)

    def _call(self, request: Coroutine[Any, Any, T]) -> T:
        try:
            return self._runner.run(request)
        except RPCError as error:
            away = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED)
            is_away = error.status in (*away, RPCStatusCode.CANCELLED, RPCStatusCode.UNKNOWN)
            kind = NoAnswer if is_away else ModegateError
            raise kind(f"The Temporal server at {self._address} failed: {error}") from error


def _workflow_id(run: str) -> str:
    return f"modegate-{run}"


def _lost_after() -> float:
    given = os.environ.get(LOST_AFTER) or "30"
    if not (given.isascii() and given.isdigit() and 3 <= int(given) <= 86_400):
        raise BadInput(f"{LOST_AFTER} is '{given}'. Give a number of seconds from 3 to 86400.")
    return float(given)
