"""Runs the commands of neighbouring gates at once, where none can disturb another.

Only the commands run in threads. Their gates then judge them in order, in the round's own thread,
where a gate may put other files in the worktree for a while.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    gate: str
    run: Callable[[], object] | None  # None if the gate will run nothing
    only_reads: bool

    def may_be_disturbed(self, beside: Iterable["Job"]) -> bool:
        """As by a suite that rebuilds what a type checker reads."""
        return self.only_reads and not all(job.only_reads for job in beside)


def batches(
    gates: Iterable[T], job_of: Callable[[T], Job | None]
) -> Iterator[list[tuple[T, Job | None]]]:
    """A command that may write ends its batch, as those after it may need what it makes.

    So does a gate with no job, which runs its command in its own turn.
    """
    batch: list[tuple[T, Job | None]] = []
    for gate in gates:
        batch.append((gate, job := job_of(gate)))
        if not (job and job.only_reads):
            yield batch
            batch = []
    if batch:
        yield batch


def run_together(jobs: list[Job]) -> dict[str, float]:
    """Each gate's seconds. A single job is left to its gate."""
    if len(jobs := [job for job in jobs if job.run]) < 2:
        return {}
    # The last is the suite, if there is one. It takes longest, and an interrupt must reach it.
    with ThreadPoolExecutor(max((os.cpu_count() or 1) - 1, 1)) as pool:
        started = {job.gate: pool.submit(copy_context().run, _timed, job) for job in jobs[:-1]}
        try:
            last = _timed(jobs[-1])
        except BaseException:
            pool.shutdown(cancel_futures=True)
            raise
        return {gate: future.result() for gate, future in started.items()} | {jobs[-1].gate: last}


def _timed(job: Job) -> float:
    began = time.monotonic()
    with suppress(Exception):  # the gate meets it again, and reports it
        if job.run:
            job.run()
    return time.monotonic() - began
