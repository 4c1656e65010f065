"""Polls Temporal's task queue, and gives each turn a thread."""

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from orchestrator import log
from orchestrator.errors import ModegateError
from orchestrator.journal.masking import mask
from orchestrator.temporal import messages, turns
from orchestrator.temporal.client import connect
from orchestrator.temporal.messages import Progress, Turn
from orchestrator.temporal.workflow import RunWorkflow
from orchestrator.worktree.travel.run_refs import Overtaken, Unreachable

_HEARTBEAT = 1.0  # seconds


async def work(
    address: str, queue: str, post: turns.Post, steps: int, ready: Callable[[], None]
) -> None:
    """Until SIGINT or SIGTERM. Then agents are stopped, and gates and commands are left to end."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    threads = ThreadPoolExecutor(steps)

    @activity.defn(name=messages.ACTIVITY)
    async def step(turn: Turn) -> Progress:
        taking = loop.run_in_executor(threads, _take, post, turn, dropped := Event())
        while not taking.done():
            activity.heartbeat()
            try:
                await asyncio.wait([taking], timeout=_HEARTBEAT)
            except asyncio.CancelledError:
                dropped.set()
        return taking.result()

    worker = Worker(
        await connect(address),
        task_queue=queue,
        workflows=[RunWorkflow],
        activities=[step],
        max_concurrent_activities=steps,
        max_heartbeat_throttle_interval=timedelta(seconds=_HEARTBEAT),
        max_cached_workflows=0,  # so that no run has to wait for a worker that it had before
        workflow_runner=UnsandboxedWorkflowRunner(),  # the workflow does no I/O to be guarded
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    with threads:
        async with worker:
            ready()
            await stop.wait()
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)  # a second one ends it at once


def _take(post: turns.Post, turn: Turn, dropped: Event) -> Progress:
    """Temporal keeps a failure's text and its causes, so only messages without code may leave."""
    try:
        return turns.take(post, turn, dropped)
    except turns.Dropped as drop:
        error = drop.__cause__ or Overtaken("The step was cancelled, or its worker was stopped.")
    except Exception as raised:
        error = raised
    if isinstance(error, ModegateError):
        text = mask(str(error))
    else:
        log.internal_error(error, run=turn.run)
        text = f"A worker failed with {type(error).__name__}. See {log.errors_path()} there."
    post.tell(turn.run, text)
    passing = isinstance(error, Overtaken | Unreachable | OSError)
    told = ApplicationErrorCategory.BENIGN  # or the SDK would print it again, with a traceback
    raise ApplicationError(text, non_retryable=not passing, category=told)
