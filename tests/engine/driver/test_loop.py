"""The driver in this process, with shell scripts for agents and a scripted person."""

import pytest

from orchestrator.engine.driver.agents import CommandAgent, Report
from orchestrator.engine.driver.folder import RunFolder
from orchestrator.engine.driver.loop import Answer, Driver
from orchestrator.engine.run.engine import Engine
from tests.support.project import ok
from tests.support.runs import READS, WRITES, chain, command, plan_of

MODES = {
    "look": READS,
    "work": {**WRITES, "detours": ["look"]},
    "asks": {"default_action": "confirm"},
}
EDIT = "echo x >> notes.txt"


class Script(CommandAgent):
    """Keeps its prompts, and may report a fault as a host's agent can."""

    def __init__(self, script="true", fault=None):
        super().__init__(script)
        self.__dict__.update(prompts=[], fault=fault)

    def stdin(self, prompt):
        self.prompts.append(prompt)
        assert len(self.prompts) < 10, "the driver goes round in circles"
        return prompt

    def report(self, output, since):
        return Report(super().report(output, since).last_words, fault=self.fault)


class Terminal:
    def __init__(self, answers):
        self.answers = iter(answers)

    def show(self, run, news):
        assert run.seq < 200, "the driver goes round in circles"

    def ask(self, requests):
        answer = next(self.answers, None)
        return answer() if callable(answer) else answer


def step(mode, *gates, **keys):
    return {"mode": mode, "gates": list(gates), **keys}


def begin(project, **steps):
    project.define(MODES, {"flow": {"steps": chain(**steps)}})
    project.start("flow", "The task")


def drive(project, agent, *answers):
    status = project.status()
    agents = {step["name"]: agent for step in status["steps"]}
    with Engine(project.root) as engine, (folder := RunFolder(engine.home, status["run"])).held():
        return Driver(engine, folder, agents, Terminal(answers), jobs=2).drive()


def started(project):
    return [(event.step, event.unit or event.attempt) for event in project.events("agent.started")]


def titles(prompt):
    return [line[2:] for line in prompt.splitlines() if line.startswith("# ")]


@pytest.mark.parametrize(
    ("script", "fault", "attempts", "said"),
    [
        (
            "echo Oops; exit 1",
            None,
            2,
            "failed after 2 attempts.\nThe agent exited with code 1.\n  Oops",
        ),
        ("exit 128", None, 2, "The agent exited with code 128."),
        ("exit 160", None, 2, "The agent exited with code 160."),
        ("exit 137", None, 2, "The agent was killed by signal 9."),
        ("exit 127", None, 1, "cannot go on.\nThe agent could not be run (exit 127)"),
        ("true", "ran without its hook", 1, "cannot go on.\nThe agent ran without its hook."),
        ("exit 1", "ran without its hook", 2, "The agent exited with code 1."),
    ],
)
def test_an_agent_is_tried_again_unless_that_is_hopeless(project, script, fault, attempts, said):
    begin(project, a=step("look", attempts=2))
    ending = drive(project, Script(script, fault=fault))
    assert ending.state == "failed" and said in ending.message
    exits = project.events("agent.exited")
    assert [event.attempt for event in exits] == [1, 2][:attempts]
    assert exits[0].exit_code is not None and exits[0].seconds is not None


def test_only_an_agent_that_can_edit_is_an_author_and_each_is_told_what_came_before(project):
    begin(project, a=step("work"), b=step("look"))
    agent = Script(f'[ "$MODEGATE_STEP" = b ] || {EDIT}')
    ending = drive(project, agent)
    assert (ending.state, ending.seal, ending.message) == ("finished", None, "")
    assert [event.step for event in project.events("author.noted")] == ["a"]
    first, second = map(titles, agent.prompts)
    assert {"Task", "Guidance", "The mode tool"} <= set(first)
    assert second == [*first, "Changes so far"]
    assert agent.prompts[1].endswith("\n+x\n```\n")


@pytest.mark.parametrize(("failures", "state"), [(2, "finished"), (3, "failed")])
def test_gates_whose_results_do_not_count_are_tried_three_times(project, failures, state):
    edits = f"[ $(wc -l < calc.py) -gt {failures + 1} ] || echo '#' >> calc.py"
    begin(project, a=step("work", command("edits", edits)))
    assert (drive(project, Script()).state, started(project)) == (state, [("a", 1)])


def test_a_step_that_is_there_to_change_files_fails_if_its_agent_changes_none(project):
    begin(project, a=step("work", "scope", attempts=1))
    assert "The agent changed no file" in drive(project, Script()).message
    assert drive(project, Script(EDIT)).state == "finished"


def test_each_unit_has_an_agent_that_must_change_that_units_files(project):
    begin(project, a=step("look", "plan"), b=step("work", "scope", each_unit=True, attempts=1))
    for plan in (plan_of("old.md"), plan_of("x.md", "y.md")):
        ok(project.agent.mode("submit", artifact=plan))
    ok(project.agent.mode("set", name="b"))
    agent = Script("echo 1 > x.md")
    assert "changed none of the files of unit y.md" in drive(project, agent).message
    assert started(project) == [("b", "x.md"), ("b", "y.md")]
    assert "Build only unit y.md of the plan (2 of 2)" in agent.prompts[1]
    assert "The latest plan from step a" in titles(agent.prompts[1])
    assert "old.md" not in agent.prompts[1]


def test_a_missing_artifact_is_its_own_steps_to_deliver(project):
    begin(project, a=step("work"), b=step("look", "plan", attempts=2))
    agent = Script()
    assert drive(project, agent).state == "failed"
    assert started(project) == [("a", 1), ("b", 1), ("b", 2)]
    assert "Submit the plan yourself" in agent.prompts[1]
    assert titles(agent.prompts[2])[-1] == "Why the last attempt was not enough"


def test_a_failure_in_a_read_only_step_is_given_to_the_writer_as_the_reason(project):
    twice = command("twice", "test $(wc -l < notes.txt) = 2")
    begin(project, a=step("work"), b=step("look", command("good"), twice))
    agent = Script(f'[ "$MODEGATE_STEP" = b ] || {EDIT}')
    assert drive(project, agent).state == "finished"
    assert started(project) == [("a", 1), ("b", 1)] * 2
    reason = agent.prompts[2].partition("# Why step b sent the run back\n\n")[2]
    assert reason.startswith("twice failed: ") and "good" not in reason and "\n# " not in reason
    assert not any(title.startswith("Why") for title in titles(agent.prompts[3]))


def test_a_rejection_is_new_work_and_an_approval_needs_no_agent(project):
    begin(project, a=step("work", "approval", attempts=1))
    agent = Script(EDIT)
    waiting = drive(project, agent, Answer(False, "Too short"))
    assert (waiting.state, [r.gate for r in waiting.requests]) == ("waiting", ["approval"])
    assert "Reason: Too short" in agent.prompts[1]
    assert drive(project, agent, Answer(True)).state == "finished"
    assert started(project) == [("a", 1), ("a", 1)]


def test_an_answer_from_elsewhere_comes_before_the_terminals(project):
    def overtaken():
        project.approve()
        return Answer(False)

    begin(project, a=step("work", "approval"))
    assert drive(project, Script(), overtaken).state == "finished"


def test_an_abort_while_a_person_is_asked_ends_the_driver(project):
    begin(project, a=step("work", "approval"))
    assert drive(project, Script(), project.abort).state == "aborted"


@pytest.mark.parametrize(("answered", "agents"), [(None, 0), ("gate", 0), ("call", 1)])
def test_work_that_a_person_has_seen_is_not_done_again(project, answered, agents):
    begin(project, a=step("asks", "approval"))
    if answered == "call":
        project.agent.decide("bash", {"command": "make"})
    else:
        project.agent.mode("verify")
    if answered:
        project.approve()
    agent = Script()
    assert drive(project, agent, Answer(True)).state == "finished"
    assert len(agent.prompts) == agents
    for prompt in agent.prompts:
        assert "so make this same call:\n  command: make" in prompt


def test_a_run_on_a_detour_is_not_taken_over(project):
    begin(project, a=step("work"))
    ok(project.agent.mode("set", name="look"))
    ending = drive(project, Script())
    assert (ending.state, started(project)) == ("failed", [])
    assert "`modegate mode a`" in ending.message


def test_an_interrupt_stops_the_agent_at_work_and_records_why(project, monkeypatch):
    def interrupt(self, run, news):
        if any(event.type == "agent.started" for event in news):
            raise KeyboardInterrupt

    begin(project, a=step("look"))
    monkeypatch.setattr(Terminal, "show", interrupt)
    assert drive(project, Script("exec sleep 30")).state == "interrupted"
    assert [e.problem for e in project.events("agent.exited")] == ["was stopped with the driver"]


def test_a_failure_goes_to_a_writer_that_the_step_needs_and_not_to_the_latest(project):
    twice = command("twice", "test $(wc -l < notes.txt) = 2")
    steps = {"a": step("work"), "other": step("work"), "b": step("look", twice, needs=["a"])}
    steps["end"] = step("look", needs=["other", "b"])
    project.define(MODES, {"flow": {"steps": steps}})
    project.start("flow")
    assert drive(project, Script(f'[ "$MODEGATE_STEP" != a ] || {EDIT}')).state == "finished"
    assert [name for name, _ in started(project)] == ["a", "other", "b", "a", "b", "end"]
