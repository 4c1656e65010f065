"""Single events as lines of a timeline."""

import pytest

from orchestrator.audit.reading.timeline import describe
from orchestrator.journal.events import read_event


def test_an_event_of_an_unknown_type_is_shown_as_it_is():
    entry = describe(read_event(1, "deploy.noted", "", "engine", {"where": "staging"}, ""))
    assert (entry.title, entry.details) == ("Deploy noted", ["where: staging"])


@pytest.mark.parametrize(
    ("problem", "tone", "verb"),
    [
        ("was stopped with the driver", "plain", "was interrupted"),
        ("was lost when its driver was killed", "plain", "was interrupted"),
        ("was stopped, as the run left its step", "plain", "was interrupted"),
        ("timed out after 5s (the step's `timeout`)", "bad", "failed"),
    ],
)
def test_only_an_agents_own_fault_is_shown_as_a_failure(problem, tone, verb):
    data = {"agent": "codex", "step": "code", "problem": problem, "log": "a.log"}
    data |= dict.fromkeys(("unit", "exit_code", "seconds", "tokens", "cost"))
    entry = describe(read_event(1, "agent.exited", "", "engine", data, ""))
    assert (entry.tone, entry.title) == (tone, f"codex {verb} in code (time unknown)")
    assert problem in entry.details[0]


def test_an_event_that_lacks_a_field_is_shown_as_it_is():
    entry = describe(read_event(1, "gate.waived", "", "engine", {"reason": "Later"}, ""))
    assert (entry.title, entry.details) == ("Gate waived", ["reason: Later"])
