"""Calls of the mode tool, run so that slow gates outlive a host that stops waiting."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

Result = dict[str, Any]
Work = Callable[[Callable[[str], None]], Result]  # it is given a function that hears its progress


class Job:
    def __init__(self, request: str, work: Work) -> None:
        self.request = request
        self.progress = "Working"
        self.future: Future[Result] = Future()
        self.future.set_running_or_notify_cancel()  # so that a waiter cannot cancel it
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Work) -> None:
        try:
            self.future.set_result(work(self._hear))
        except Exception as error:
            self.future.set_exception(error)

    def _hear(self, text: str) -> None:
        self.progress = text

    def still_answers(self) -> bool:
        """A move that fired is still true. A refusal may not be: the agent has since worked on."""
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
        if not (job and job.request == request and job.still_answers()):
            job = self._undelivered[actor] = Job(request, work)
        return job

    def delivered(self, actor: str, job: Job) -> None:
        if self._undelivered.get(actor) is job:
            del self._undelivered[actor]
