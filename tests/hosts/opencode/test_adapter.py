"""opencode's subagents, each of which has a session of its own."""

from tests.support.hosts.other_payloads import Opencode


def test_g1_opencodes_subagents_belong_to_the_top_session(project):
    parent = Opencode()
    parent.type("/mode plan")
    grandchild = parent.subagent("child").subagent("grandchild")
    assert grandchild.denies("write", {"filePath": "a.py"})
    assert project.events("call.denied")[0].actor == "agent:session-1/grandchild"


def test_an_opencode_subagent_takes_the_mode_granted_to_its_type(project):
    project.define(modes={"boss": {"delegates": {"builder": "code"}}})
    project.set_mode("boss")
    assert Opencode().subagent("one", "builder").call("write", {"filePath": "a.py"}) == {}
    assert Opencode().subagent("two", "general").denies("write", {"filePath": "a.py"})


def test_g5_an_opencode_agent_cannot_type_for_a_person(project):
    parent = Opencode()
    project.set_mode("plan")
    assert "Only a person" in parent.subagent("child").type("/mode off")["reason"]
    parent.type("/mode off", synthetic=True)
    Opencode("stranger").subagent("theirs")
    resumable = ("child", "session-1", "stranger", "theirs")
    denied = [parent.denies("task", {"prompt": "/mode off", "task_id": id}) for id in resumable]
    assert denied == [False, True, True, True]
    assert project.status()["state"] == "active"


def test_g7_an_error_denies_an_opencode_subagent_of_a_session_with_its_own_mode(project):
    parent = Opencode()
    parent.type("/mode plan")
    assert parent.subagent("child").denies("task", {"prompt": "Go", "task_id": "stranger"})
    assert Opencode("free").call("task", {"prompt": "Go", "task_id": "stranger"}) == {}
