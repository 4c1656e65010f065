"""The history of a run that waited, got a signed answer and finished. Never regenerate it.

A worker replays such a history at every turn, so a run that waits over an upgrade depends on this.
"""

import asyncio
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner
from temporalio.workflow import NondeterminismError

from orchestrator.temporal import messages
from orchestrator.temporal.workflow import RunWorkflow

STORED = Path(__file__).parent / "temporal-1/history.json"


def replay(text):
    replayer = Replayer(workflows=[RunWorkflow], workflow_runner=UnsandboxedWorkflowRunner())
    return asyncio.run(replayer.replay_workflow(WorkflowHistory.from_json("modegate-run", text)))


@pytest.mark.slow
def test_todays_workflow_replays_a_stored_history():
    assert replay(STORED.read_text()).replay_failure is None
    with pytest.raises(NondeterminismError):
        replay(STORED.read_text().replace(messages.ACTIVITY, "another"))
