"""`max_cost` and `max_tokens`: past them no agent starts until a person agrees."""

import json

import pytest

from orchestrator.definitions.catalog import Catalog
from orchestrator.engine.driver.agents import CommandAgent
from orchestrator.engine.driver.budgets import blind_spots
from orchestrator.engine.run.opening import first_event
from orchestrator.engine.run.state import Run
from orchestrator.gates.registry import kinds
from orchestrator.hosts.headless.step_agents import AGENTS
from orchestrator.journal import events
from tests.support import units
from tests.support.driver import eventually, step
from tests.support.project import cli
from tests.support.units import unit


def using(cost, sent=900, received=100):
    usage = {"type": "usage", "cost": cost, "tokens": {"input": sent, "output": received}}
    return f"echo '{json.dumps(usage)}'"


@pytest.mark.slow
def test_past_the_runs_budget_a_person_decides_and_the_cost_shows_everywhere(stage, project):
    stage.define({"a": step("look"), "b": step("look", "a"), "c": step("look", "b")}, max_cost=1)
    done = stage.run(a=using(1.25), b="true", c=using(0.5))
    assert "only if the agent command reports its cost" in done.err
    assert done.code == 3 and "Raise max_cost of the run to $2.25" in done.out
    assert stage.resume().code == 3 and stage.steps == ["a"]

    project.reject(reason="Too dear")
    done = stage.resume()
    assert done.code == 1 and "refused to raise it: Too dear" in done.out and stage.steps == ["a"]

    project.approve()
    done = stage.resume()
    assert done.code == 0 and stage.steps == ["a", "b", "c"]
    total = "3 agents, at least 1,800 tokens in and 200 out, at least $1.75"
    assert total in done.out and "b: 1 agent, cost unknown" in done.out
    for command in ("show", "report"):
        shown = cli(command).out.replace("`", "")
        assert total in shown and "1 agent, 900 tokens in and 100 out, $1.25" in shown
    assert total in cli("runs", "--figures").out
    figures = cli("runs", "--figures", "--json").json
    assert {row["for"] for row in figures["waits"]} == {"Raise max_cost of the run"}
    assert [(row["step"], row["cost"]) for row in figures["costs"]] == [
        ("a", 1.25),
        ("c", 0.5),
        ("b", None),
    ]
    assert cli("show", "--json").json["usage"]["without_cost"] == 1


@pytest.mark.slow
def test_a_steps_budget_holds_back_further_units_and_merges_those_that_are_built(stage, project):
    units.begin(stage, [unit("a"), unit("b"), unit("c", "a", "b")], max_tokens=1500)
    done = units.drive(stage, default=f"{units.WRITE}; {using(None)}")
    assert done.code == 3 and "Raise max_tokens of step code to 3,500 tokens" in done.out
    assert sorted(units.merged(stage)) == sorted(units.started(stage)) == ["a", "b"]
    project.approve()
    assert stage.resume().code == 0 and units.started(stage) == ["a", "b", "c"]
    [granted] = project.events(events.ApprovalGranted.TYPE)
    assert granted.actor.startswith("person:")


@pytest.mark.slow
def test_an_agent_that_an_abort_cut_short_is_not_counted_as_free(stage, project):
    stage.define({"a": step("look"), "b": step("look", "a")})
    stage.cast(a=using(1.25), b="sleep 60")
    with stage.spawn() as driver:
        eventually(lambda: stage.steps == ["a", "b"])
        assert cli("abort").code == 0
        said = driver.communicate()[0]
    total = "2 agents, at least 900 tokens in and 100 out, at least $1.25"
    assert all(total in text for text in (said, cli("show").out, cli("runs", "--figures").out))


def test_a_host_that_reports_nothing_is_named_at_the_start(stage, project):
    steps = {"a": step("look"), "b": step("look", max_tokens=10), "c": step("look", max_tokens=10)}
    stage.define(steps, max_cost=5)
    snapshot = Catalog(project.root, kinds()).for_workflow("flow")
    run = Run(first_event("run", "/", snapshot, "a", "driver"))
    hosts = {"a": "claude-code", "b": "codex", "c": "copilot"}
    assert list(blind_spots(run, {s: AGENTS[h]("/", "/", None) for s, h in hosts.items()})) == [
        "codex reports no cost, so max_cost cannot limit step b.",
        "copilot reports no cost, so max_cost cannot limit step c.",
        "copilot reports no tokens, so max_tokens cannot limit step c.",
    ]


@pytest.mark.parametrize("cost", ["-1", "NaN", "1e999", '"3"', "true", "[]"])
def test_an_unsound_amount_is_unknown(cost):
    line = f'{{"type": "usage", "cost": {cost}, "tokens": {{"input": {cost}, "output": 1}}}}'
    report = CommandAgent("").report(line, 0)
    assert (report.cost, report.tokens) == (None, None)


def test_the_last_usage_line_counts_and_is_not_among_the_last_words():
    lines = ['{"type": "usage", "cost": 1}', '{"type": "usage", "cost": 2}', '{"usage": no}']
    report = CommandAgent("").report("\r\n".join(lines), 0)
    assert (report.cost, report.tokens, report.last_words) == (2, None, ['{"usage": no}'])


@pytest.mark.slow
def test_a_blind_spot_is_named_to_the_first_driver_and_again_only_for_another_agent(stage, project):
    stage.define({"a": step("look", attempts=1)}, max_cost=5)
    stage.cast(a="exit 1")
    project.start("flow")
    same, other = ("--agent-command", stage.command), ("--agent-command", "exit 2")
    told = ["max_cost limits step a" in stage.resume(*each).err for each in (same, (), same, other)]
    assert told == [True, False, False, True]
