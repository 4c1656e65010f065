"""Whose stop is held, when a call waits for a person or the changes are somebody else's."""

import pytest

from tests.support.project import CHANGE
from tests.support.stops import stop

FETCH = ("bash", {"command": "curl https://example.com"})


@pytest.fixture
def working(project):
    mode = {"default_action": "allow", "tools": {"confirm": ["network.egress"]}}
    steps = {"work": {"gates": [{"name": "check", "run": "true"}]}}
    project.define({"work": mode}, {"flow": {"steps": steps}})
    project.start("flow")
    return project


def test_g11_a_waiting_call_explains_one_stop(working):
    working.edit(CHANGE)
    assert working.agent.decide(*FETCH).verdict == "ask"
    assert stop(working) is None
    assert "have not passed these gates: check" in stop(working)


def test_g11_a_stop_is_held_once_the_agent_has_gone_on_without_the_call(working):
    working.agent.decide(*FETCH)
    assert stop(working) is None
    working.edit(CHANGE)
    assert "have not passed" in stop(working)


def test_another_sessions_waiting_call_explains_no_stop(working):
    working.edit(CHANGE)
    working.reviewer.decide(*FETCH)
    assert "have not passed" in stop(working)


def test_g11_a_session_that_only_read_is_not_held(working):
    working.edit(CHANGE, working.session("writer"))
    working.agent.decide("read_file", {"file_path": "calc.py"})
    assert stop(working) is None
    assert working.events("stop.unverified") == []
