"""What a decision tells the agent, what a person is asked, and what the record keeps."""

import sys

import pytest

from orchestrator import Orchestrator
from orchestrator.engine.calls import guard as guard_module
from orchestrator.engine.calls.guard import Caller, Guard
from orchestrator.engine.run import members
from orchestrator.journal.home import state_home
from orchestrator.policy import sandbox
from orchestrator.policy.tools import Call
from tests.support.project import ok
from tests.support.runs import NO_BASELINES, READS, WRITES, chain

WRITE = ("write_file", {"file_path": "a.py", "content": "one"})
ASKS = {"tools": {"safe": ["filesystem.read"]}, "default_action": "confirm"}


class Host:
    """A hook's view of one project."""

    def __init__(self, project):
        self.project, self.guard = project, Guard(state_home())

    def caller(self, session="agent"):
        return Caller(session, str(self.project.root), host="claude-code")

    def decide(self, tool, arguments, id=None, can_ask=True):
        call = Call(tool, arguments, str(self.project.root), id=id)
        return self.guard.decide(self.caller(), call, can_ask=can_ask)

    def begin(self, mode, config=None, *, driven_in=None):
        steps = chain(a={"mode": "m"}, b={"mode": "m"})
        self.project.define({"m": mode}, {"flow": {"steps": steps}}, config)
        run = self.project.start("flow")
        if driven_in:
            with self.guard.store.transaction():
                members.join(self.guard.store, run, self.caller(), driven_in)

    def calls(self):
        return [event.type for event in self.project.events() if event.type.startswith("call.")]


@pytest.fixture
def host(project):
    host = Host(project)
    yield host
    host.guard.close()


def test_a_denial_gives_the_way_forward_that_this_caller_has(project, host):
    host.begin(READS)
    assert host.decide(*WRITE).reason.endswith('operation "set" asks to move on, to b.')
    assert project.agent.subagent("sub").decide(*WRITE).reason.endswith("what you could not do.")
    ok(project.agent.mode("set", name="b"))
    assert host.decide(*WRITE).reason.endswith('operation "clear" finishes the run.')
    protected = host.decide("write_file", {"file_path": ".modegate/config.yaml"})
    assert protected.verdict == "deny" and "Work within this mode" not in protected.reason
    project.abort()
    project.set_mode("m")
    assert host.decide(*WRITE).reason.endswith("only the person may be able to lift this.")


def test_g1_a_drivers_agent_is_held_to_its_step_and_stopped_when_it_is_over(project, host):
    host.begin(READS, driven_in="a")
    assert host.decide(*WRITE).reason.endswith("what you could not do.")
    assert "The driver moves the run" in project.agent.mode("clear").error["message"]
    ok(project.set_mode("b"))
    over = host.decide("read_file", {"file_path": "calc.py"})
    assert (over.verdict, over.rule) == ("deny", "step-over")
    assert project.events("call.denied")[-1].step == "a"
    assert host.guard.guidance(host.caller()) == ""


@pytest.mark.parametrize(("change", "rule"), [("abort", "no-run"), ("move", "default")])
def test_g1_a_call_is_judged_again_if_the_run_moves_meanwhile(
    project, host, monkeypatch, change, rule
):
    steps = chain(work={}, look={})
    project.define({"work": WRITES, "look": READS}, {"flow": {"steps": steps}})
    project.start("flow")
    judge = guard_module.judge

    def overtaken(*arguments, **keywords):
        monkeypatch.setattr(guard_module, "judge", judge)
        project.abort() if change == "abort" else project.set_mode("look")
        return judge(*arguments, **keywords)

    monkeypatch.setattr(guard_module, "judge", overtaken)
    assert host.decide(*WRITE).rule.startswith(rule)
    assert project.events("call.allowed") == []


def test_with_no_run_the_hosts_reports_are_ignored(host):
    host.guard.confirm(host.caller(), "1")
    host.guard.end_batch(host.caller())
    assert host.guard.guidance(host.caller()) == ""


def test_g5_a_call_that_ran_confirms_only_the_request_that_its_caller_made_for_it(project, host):
    host.begin(ASKS)
    for name, id in [("a.py", "1"), ("b.py", "2"), ("c.py", "")]:
        assert host.decide("write_file", {"file_path": name}, id).verdict == "ask"
    assert (project.status()["state"], host.calls()) == ("active", ["call.asked"] * 3)
    host.guard.decide(host.caller("other"), Call(*WRITE, str(project.root), id="9"), can_ask=True)
    for session, id in [("other", "2"), ("agent", ""), ("agent", "1")]:
        host.guard.confirm(host.caller(session), id)
    assert [event.paths for event in project.events("call.confirmed")] == [["a.py"]]


def test_a_host_that_cannot_ask_waits_for_a_person_and_the_record_follows(project, host):
    host.begin(ASKS)
    shell = {"command": "cat calc.py > a.py; echo > /tmp/x; mkdir new", "description": "First"}
    pending = host.decide("bash", shell, "1", can_ask=False)
    assert pending.verdict == "deny" and "`modegate approve`" in pending.reason
    [request] = project.events("approval.requested")
    assert (request.blocking, request.call_id, request.paths[:1]) == (True, None, ["a.py"])
    assert all(request.paths) and not any(
        line.startswith("filesystem.read") for line in request.lines
    )
    assert request.lines[0] == f"command: {shell['command']}" and "a.py" in request.lines[1]
    project.reject()
    assert "no reason was given" in host.decide("bash", shell, can_ask=False).reason
    assert project.status()["state"] == "active"
    project.approve()
    assert host.decide("bash", {**shell, "description": "Reworded"}).verdict == "allow"
    assert host.calls() == ["call.pending", "call.denied", "call.confirmed", "call.allowed"]
    assert "reason" not in project.events("call.allowed")[0].data


def test_a_grant_to_a_drivers_agent_covers_a_files_path_but_a_commands_every_word(project, host):
    host.begin(ASKS, driven_in="a")
    for tool, asked, made, verdict in [
        (*WRITE, {**WRITE[1], "content": "two"}, "allow"),
        ("bash", {"command": "echo 1 > a.py"}, {"command": "echo 2 > a.py"}, "ask"),
    ]:
        host.decide(tool, asked, can_ask=False)
        project.approve()
        assert host.decide(tool, made).verdict == verdict


def test_one_rules_warning_covers_every_tool_and_is_noted_as_read_once(project, host):
    host.begin({"tools": {"safe": ["filesystem.read"], "warn": ["filesystem.write"]}})
    assert host.decide("bash", {"command": "cat calc.py > a.py"}).verdict == "deny"
    assert project.events("call.warned")[0].warnings == ["warn: filesystem.write"]
    for _ in range(2):
        host.guard.end_batch(host.caller())
    assert len(project.events("warnings.read")) == 1
    assert host.decide("edit_file", {"file_path": "calc.py"}).verdict == "allow"
    assert host.calls() == ["call.warned", "call.allowed"]


def test_g8_the_record_keeps_paths_whole_and_no_patch_or_secret(project, host):
    host.begin(WRITES)
    patch = "*** Begin Patch\n*** Add File: TOKEN=abcdefgh12\n+the content\n*** End Patch"
    host.decide("apply_patch", {"command": patch})
    host.decide("web_fetch", {"url": "https://user:hunter22@example.com/"})
    patched, fetched = project.events("call.allowed")
    assert (patched.input, patched.effects[0][1]) == ({}, str(project.root / "TOKEN=abcdefgh12"))
    assert "example.com" in fetched.input["url"] and "hunter22" not in str(fetched.data)


@pytest.mark.parametrize(
    ("mode", "tool", "arguments", "author"),
    [
        (WRITES, "bash", {"command": "cat calc.py; git log"}, False),
        (WRITES, "bash", {"command": "make"}, True),
        ({"tools": {"safe": ["mcp__x__y"]}}, "mcp__x__y", {}, False),
    ],
)
def test_g5_only_acting_in_a_mode_that_can_write_is_authorship(host, mode, tool, arguments, author):
    host.begin(mode)
    assert host.decide(tool, arguments).verdict == "allow"
    assert bool(host.project.events("author.noted")) is author


def test_g5_reading_the_worktree_into_a_scratch_file_is_not_authorship(host):
    host.begin({"tools": {"safe": ["filesystem.read", "filesystem.write($tmp)"]}})
    assert host.decide("bash", {"command": "cat calc.py > /tmp/notes.txt"}).verdict == "allow"
    assert host.project.events("author.noted") == []


def test_g5_allowing_a_write_to_an_unknown_path_puts_no_path_in_scope(project, host):
    host.begin(ASKS)
    assert host.decide("write_file", {}).verdict == "ask"
    assert [request.paths for request in project.events("approval.requested")] == [[]]


def test_g1_a_run_in_a_linked_worktree_takes_its_sibling_for_the_same_project(project, host):
    project.define(
        {"docs": {"tools": {"safe": ["filesystem.write(docs/**)"]}}}, config=NO_BASELINES
    )
    own, sibling = (str(project.root.parent / name) for name in ("own", "sibling"))
    for folder in (own, sibling):
        project.git("worktree", "add", "-q", "--detach", folder)
    with Orchestrator(own) as linked:
        ok(linked.session("agent").mode("set", name="docs"))
    calls = (Call("write_file", {"file_path": path}, sibling) for path in ("docs/a.md", "a.py"))
    decisions = [host.guard.decide(Caller("agent", sibling), call, can_ask=True) for call in calls]
    assert [decision.verdict for decision in decisions] == ["allow", "deny"]


def test_delegates_grants_nothing_to_a_session_that_merely_has_the_type():
    mode = {"name": "lead", "delegates": {"builder": "free"}}
    assert guard_module.acting_mode(mode, Caller("s", ".", agent_type="builder")) == "lead"


class TestSandbox:
    """Only the wrapping is looked at. tests/policy/test_sandbox.py runs what is wrapped."""

    @pytest.fixture(autouse=True)
    def available(self, project, monkeypatch):
        project.write({".env": "A=1\n", ".gitignore": ".env\n"})
        for check in ("probe", "unavailable"):
            monkeypatch.setattr(sandbox, check, lambda: None)

    @pytest.mark.parametrize("tier", ["safe", "confirm"])
    def test_g1_the_network_and_secrets_are_open_if_safe_or_just_judged(self, host, tier):
        host.begin(
            {**WRITES, "tools": {tier: ["network.egress", "secrets.view"]}}, {"sandbox": True}
        )

        def opened(command):
            wrapped = host.decide("bash", {"command": command}).command
            return "--unshare-net" not in wrapped, f"{host.project.root}/.env" not in wrapped

        safe = tier == "safe"
        assert opened("make") == (safe, safe)
        assert opened("curl https://example.com") == (True, safe)
        assert opened("cat .env") == (safe, True)

    def test_g1_only_a_lone_report_of_ours_runs_outside_it(self, host):
        host.begin(WRITES, {"sandbox": True})
        assert host.decide(*WRITE).command is None
        report = host.decide("bash", {"command": "modegate status"}).command
        assert sys.executable in report and report.endswith(" -m orchestrator status")
        for command in ("modegate status; cat calc.py", "modegate check --fix; make"):
            assert "bwrap" in host.decide("bash", {"command": command}).command

    def test_g7_a_command_is_denied_if_the_sandbox_has_gone(self, host, monkeypatch):
        host.begin(WRITES, {"sandbox": True})
        monkeypatch.setattr(sandbox, "unavailable", lambda: "It has gone.")
        decision = host.decide("bash", {"command": "make"})
        assert (decision.verdict, decision.reason) == ("deny", "It has gone.")

    def test_without_it_a_command_is_left_as_it_is(self, host):
        host.begin(WRITES)
        assert host.decide("bash", {"command": "make"}).command is None
