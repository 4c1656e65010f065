"""The Amplifier module, on the real kernel."""

import json
import sys
from pathlib import Path

import pytest

from orchestrator.log import errors_path
from orchestrator.policy import sandbox
from tests.support.hosts.payloads import damage_store
from tests.support.hosts.script import mode, native, shell, write
from tests.support.project import APPROVE, CHANGE, PLAN

pytest.importorskip("amplifier_core", reason="amplifier-core comes with the dev extra")
from tests.support.hosts.amplifier import Amplifier, Person

pytestmark = pytest.mark.slow


def delegate(agent, **more):
    return native("delegate", {"agent": agent, **more})


def status(heard):
    return json.loads(heard.result).get("status")


def writes(name):
    def script(heard):
        yield write(name, "x\n")

    return script


def written(project):
    return sorted(path.name for path in project.root.glob("*.txt"))


def test_g1_a_denied_write_leaves_no_file_and_a_read_passes(project):
    def script(heard):
        heard = yield [write("a.txt", "x\n"), shell("cat calc.py && touch b.txt")]
        assert all("plan mode does not allow" in result for result in heard.results)
        heard = yield shell("grep -n return calc.py | head -1")
        assert "a + b" in heard.result

    project.set_mode("plan")
    assert Amplifier(project.root).play(script) == "done"
    assert written(project) == []


def test_g1_parallel_calls_do_not_race_the_kernel_for_its_coordinator(project):
    def script(heard):
        for _ in range(10):
            heard = yield [write(f"{number}.txt", "x\n") for number in range(20)]
            assert all("plan mode does not allow" in result for result in heard.results)

    project.set_mode("plan")
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        assert Amplifier(project.root).play(script) == "done"
    finally:
        sys.setswitchinterval(usual)


def test_g9_with_no_run_open_nothing_is_refused_or_injected(project):
    def script(heard):
        assert not heard.everything
        yield write("a.txt", "x\n")

    Amplifier(project.root).play(script)
    assert written(project) == ["a.txt"]


def test_guidance_follows_the_mode_that_the_agent_sets_for_its_own_session(project):
    def script(heard):
        heard = yield mode("set", name="census")
        assert "Guidance of census." in heard.everything
        assert session.state["active_mode"] == "census"
        yield write("refused.txt", "x\n")

    project.define(modes={"census": {}})
    session = Amplifier(project.root)
    session.play(script)
    Amplifier(project.root).play(writes("free.txt"))
    assert written(project) == ["free.txt"]


def test_g3_g5_feature_runs_to_its_seal_with_a_subagent_reviewing(project):
    def plans(heard):
        heard = yield mode("set", name="code")
        assert "verification_failed" in heard.result
        yield mode("submit", name="plan", artifact=PLAN)
        heard = yield mode("set", name="code")
        assert "approval_required" in heard.result

    def builds(heard):
        assert "the person approved" in heard.news
        assert status((yield mode("set", name="code"))) == "activated"
        yield [write(name, text) for name, text in CHANGE.items()]
        assert status((yield mode("set", name="review"))) == "activated"
        heard = yield mode("submit", name="verdict", artifact=APPROVE, session_id="another")
        assert "author" in json.loads(heard.result)["error"]["message"]
        yield delegate("reviewer")
        assert status((yield mode("set", name="security"))) == "activated"
        assert status((yield mode("clear"))) == "cleared"

    def reviews(heard):
        assert status((yield mode("submit", name="verdict", artifact=APPROVE))) == "submitted"

    project.start("feature", "Add double")
    session = Amplifier(project.root, subagents={"reviewer": reviews})
    session.play(plans)
    session.play(builds, "modegate approve")
    assert project.status()["state"] == "finished"


def test_g1_subagents_at_any_depth_take_the_sessions_mode_or_the_one_granted(project):
    def nests(heard):
        yield write("child.txt", "x\n")
        yield delegate("inner")

    def script(heard):
        yield mode("set", name="boss")
        yield delegate("outer")
        yield delegate("builder")

    boss = {"tools": {"safe": ["delegate"]}, "delegates": {"builder": "free"}}
    project.define(modes={"boss": boss, "free": {"default_action": "allow"}})
    subagents = {"outer": nests, "inner": writes("inner.txt"), "builder": writes("built.txt")}
    Amplifier(project.root, subagents=subagents).play(script)
    assert written(project) == ["built.txt"]
    assert len(project.events("call.denied")) == 2


def test_g5_an_agent_cannot_type_for_a_person_or_continue_anothers_session(project):
    def script(heard):
        heard = yield delegate("any", instruction="modegate mode off")
        assert "Only a person" in heard.result
        heard = yield delegate("any", session_id="the-reviewers")
        assert "not one of this session's subagents" in heard.result
        session.state["active_mode"] = None  # as another module's tool might
        yield write("a.txt", "x\n")

    project.set_mode("plan")
    session = Amplifier(project.root, subagents={"any": writes("b.txt")})
    session.play(script)
    assert written(project) == []
    assert session.state["active_mode"] == "plan"


def test_the_person_is_asked_and_a_yes_is_on_the_record(project):
    def script(heard):
        yield write("no.txt", "x\n")
        yield write("yes.txt", "x\n")

    project.set_mode("careful")
    person = Person("Deny", "Allow once")
    Amplifier(project.root, person).play(script)
    assert "no.txt" in person.asked[0]
    assert written(project) == ["yes.txt"]
    assert [event.data["paths"] for event in project.events("call.confirmed")] == [["yes.txt"]]


def test_with_nobody_to_ask_the_call_waits_for_an_approval(project):
    project.set_mode("careful")
    session = Amplifier(project.root)
    session.play(writes("a.txt"))
    assert written(project) == []
    project.approve()
    session.play(writes("a.txt"))
    assert written(project) == ["a.txt"]


def test_a_warning_stops_both_of_two_parallel_calls(project):
    def script(heard):
        yield [write("one.txt", "x\n"), write("two.txt", "x\n")]
        yield write("three.txt", "x\n")

    project.define(modes={"wary": {"tools": {"warn": ["filesystem.write"]}}})
    project.set_mode("wary")
    Amplifier(project.root).play(script)
    assert written(project) == ["three.txt"]


def test_g7_a_damaged_store_denies_with_the_way_out(project):
    def script(heard):
        heard = yield write("a.txt", "x\n")
        assert "modegate abort" in heard.result

    project.set_mode("code")
    damage_store(project)
    Amplifier(project.root).play(script)
    assert written(project) == []


def test_g7_a_crash_denies_although_the_kernel_would_go_ahead(project, monkeypatch):
    project.set_mode("code")
    monkeypatch.setattr("orchestrator.hosts.amplifier.adapter.handle", lambda *_: 1 / 0)
    Amplifier(project.root).play(writes("a.txt"))
    assert written(project) == []
    assert "ZeroDivisionError" in Path(errors_path()).read_text()


def test_amplifiers_own_mode_command_switches_through_the_session_state(project):
    session = Amplifier(project.root)
    session.play(writes("before.txt"))
    discovery = session.state["mode_discovery"]
    assert discovery.find("plan").description and discovery.find("absent") is None
    assert discovery.get_shortcuts()["plan"] == "plan"
    for wanted, name in (("plan", "refused.txt"), (None, "after.txt")):
        session.state["active_mode"] = wanted
        session.play(writes(name))
    assert written(project) == ["after.txt", "before.txt"]


@pytest.mark.parametrize("wanted", ["code", None])
def test_g3_amplifiers_own_mode_command_skips_no_gate_of_a_workflow(project, wanted):
    project.start("feature", "Add double")
    session = Amplifier(project.root)
    session.play(writes("a.txt"))
    session.state["active_mode"] = wanted
    assert "did not switch" in session.play(writes("a.txt"))
    assert session.state["active_mode"] == project.status()["mode"] == "plan"


def test_a_slash_command_that_reaches_the_prompt_is_obeyed(project):
    assert "plan mode is on" in Amplifier(project.root).play(writes("a.txt"), "/mode plan")


def test_a_fresh_session_starts_the_default_workflow(project):
    config = (project.root / ".modegate/config.yaml").read_text()
    project.write({".modegate/config.yaml": f"{config}default_workflow: feature\n"})
    person = Person()
    Amplifier(project.root, person).play(writes("a.txt"))
    assert "started the feature workflow" in person.shown[0]
    assert written(project) == []


def test_work_that_stops_unverified_is_recorded(project):
    project.set_mode("code")
    Amplifier(project.root).play(writes("a.txt"))
    assert project.events("stop.unverified") and not project.events("stop.held")


def test_g1_the_sandbox_holds_a_script(project):
    def script(heard):
        heard = yield shell("sh script.sh")
        assert "it ran" in heard.result and "Read-only" in heard.result

    if why := sandbox.probe():
        pytest.skip(why)
    project.write({"script.sh": "echo it ran\ntouch .modegate/made\n"})
    project.define(config={"sandbox": True})
    project.set_mode("code")
    Amplifier(project.root).play(script)
    assert not (project.root / ".modegate/made").exists()
