"""What the commands for people tell them."""

from tests.support.project import cli


def test_start_sets_apart_the_gates_that_only_a_detour_has(project):
    project.define(config={})
    holding, _, optional = cli("start", "feature").out.partition("only if the run takes a detour")
    assert "  tests:" in holding and "  reproduction:" not in holding
    assert "  reproduction:" in optional and "  tests:" not in optional


def test_start_and_run_warn_of_gates_that_a_replaced_built_in_mode_lost(project):
    plan = {"allowed_transitions": ["code"], "verify": ["plan", "approval"]}
    project.define(modes={"plan": plan})
    for command in (["start", "feature"], ["run", "feature", "--agent-command", "true"]):
        assert "built-in workflows run without unchanged" in cli(*command).err


def test_start_names_the_gates_that_cannot_run(project):
    project.define(config={})
    assert "tests:" in cli("start", "feature").out


def test_status_keeps_a_long_gate_name_apart_from_its_result(project):
    gates = [{"name": name, "run": "true"} for name in ("a-long-name-for-a-gate", "short")]
    project.define(workflows={"named": {"steps": {"explore": {"gates": gates}}}})
    project.start("named")
    shown = cli("status").out
    assert "a-long-name-for-a-gate not checked yet" in shown
    assert "short                  not checked yet" in shown
