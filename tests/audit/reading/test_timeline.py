"""Single events as lines of a timeline."""

from orchestrator.audit.reading.timeline import describe
from orchestrator.journal.events import read_event


def test_an_event_of_an_unknown_type_is_shown_as_it_is():
    entry = describe(read_event(1, "deploy.noted", "", "engine", {"where": "staging"}, ""))
    assert (entry.title, entry.details) == ("Deploy noted", ["where: staging"])


def test_an_agent_that_was_lost_with_its_driver_is_shown_as_a_failure():
    data = {"agent": "codex", "step": "code", "problem": "was lost", "log": "a.log"}
    data |= dict.fromkeys(("unit", "exit_code", "seconds", "tokens", "cost"))
    entry = describe(read_event(1, "agent.exited", "", "engine", data, ""))
    assert (entry.tone, entry.title) == ("bad", "codex was cut short in code (time unknown)")


def test_an_event_that_lacks_a_field_is_shown_as_it_is():
    entry = describe(read_event(1, "gate.waived", "", "engine", {"reason": "Later"}, ""))
    assert (entry.title, entry.details) == ("Gate waived", ["reason: Later"])
