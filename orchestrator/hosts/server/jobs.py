"""Each call of the mode tool runs in a thread, so its gates go on if the host stops waiting."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from orchestrator.hosts.hook import log_if_unexpected

Result = dict[str, Any]
Work = Callable[[Callable[[str], None]], Result]  # takes a function to report progress to


class Job:
    def __init__(self, request: str, work: Work) -> None:
        self.request = request
        self.progress = "Working"
        self.future: Future[Result] = Future()
        self.future.set_running_or_notify_cancel()  # so that a waiter cannot cancel it
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Work) -> None:
        try:
            self.future.set_result(work(self._note_progress))
        except Exception as error:
            log_if_unexpected(error, tool="mode")  # here, as nobody may be waiting any more
            self.future.set_exception(error)

    def _note_progress(self, text: str) -> None:
        self.progress = text

    def can_be_rejoined(self) -> bool:
        """Whether a repeat of the call may take this job's result.

        A completed move stays true. Any other result may be stale, as the agent has worked since.
        """
        if not self.future.done():
            return True
        result = {} if self.future.exception() else self.future.result()
        return bool(result.get("success")) and self.request.startswith(('["set"', '["clear"'))


class Jobs:
    """Each actor's latest call, until its result has been delivered."""

    def __init__(self) -> None:
        self._undelivered: dict[str, Job] = {}

    def begin(self, actor: str, arguments: dict[str, Any], work: Work) -> Job:
        """An agent that repeats a call which timed out rejoins it, and the gates run once."""
        request = json.dumps([arguments.get(key) for key in ("operation", "name", "artifact")])
        job = self._undelivered.get(actor)
        if not (job and job.request == request and job.can_be_rejoined()):
            job = self._undelivered[actor] = Job(request, work)
        return job

    def raised(self, error: Exception) -> bool:
        """Whether this error is a job's, and so has been logged."""
        futures = (job.future for job in self._undelivered.values())
        return any(future.done() and future.exception() is error for future in futures)

    def delivered(self, actor: str, job: Job) -> None:
        if self._undelivered.get(actor) is job:
            del self._undelivered[actor]
