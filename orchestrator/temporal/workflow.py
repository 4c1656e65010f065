"""The Temporal workflow of one run: ask for a step, and wait while the run waits."""

from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from orchestrator.temporal import messages
from orchestrator.temporal.messages import HANDED_OVER, WAITING, Progress, Turn

# These are for lost workers and an unreachable remote. An agent's failures are the engine's.
_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30), maximum_attempts=20)
_LONGEST = timedelta(days=7)  # agents, gates and commands have time limits of their own
_AT_ONCE = 20  # answers in one turn


@workflow.defn(name=messages.WORKFLOW)
class RunWorkflow:
    def __init__(self) -> None:
        self._answers: list[str] = []
        self._looks = False

    @workflow.signal(name=messages.ANSWER)
    def answer(self, signed: str) -> None:
        """Anybody who can reach the server can send one. The engine checks its signature."""
        if len(signed) <= messages.MAX_ANSWER:
            self._answers.append(signed)

    @workflow.signal(name=messages.LOOK)
    def look(self) -> None:
        """The run may have been changed on the remote."""
        self._looks = True

    @workflow.run
    async def run(self, turn: Turn) -> Progress:
        self._answers[:0], turn.answers = turn.answers, []
        while True:
            due, self._answers = self._answers[:_AT_ONCE], self._answers[_AT_ONCE:]
            self._looks = False
            workflow.upsert_memo({"state": "active", "seq": turn.seq})
            progress: Progress = await workflow.execute_activity(
                messages.ACTIVITY,
                replace(turn, id=workflow.uuid4().hex, answers=due),
                result_type=Progress,
                start_to_close_timeout=_LONGEST,
                heartbeat_timeout=timedelta(seconds=turn.lost_after),
                retry_policy=_RETRIES,
            )
            turn.seq = progress.seq
            if progress.state == WAITING:
                workflow.upsert_memo({"state": WAITING, "seq": turn.seq})
                await workflow.wait_condition(lambda: bool(self._answers) or self._looks)
            elif progress.state != HANDED_OVER and not self._answers:
                return progress
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(replace(turn, answers=self._answers))
