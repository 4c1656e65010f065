"""The top of `show` and `report` for runs that wait, fail, are observed or go unit by unit."""

import pytest

from tests.audit import runs
from tests.support import units
from tests.support.approvers import Approvers, hand_in
from tests.support.driver import MODES, Stage
from tests.support.flows import command
from tests.support.project import PLAN, cli, code_of, ok

pytestmark = pytest.mark.slow


def start(project, steps, config=None, **keys):
    project.define(MODES, {"flow": {"steps": steps, **keys}}, config)
    project.start("flow", "Edit")


def tops():
    """Without their markup, and on one line."""
    shown, reported = cli("show").out.partition("> Started")[0], cli("report").out
    return [" ".join(text.replace("**", "").replace("`", "").split()) for text in (shown, reported)]


def test_a_named_approval_shows_its_change_and_each_signer(project, tmp_path):
    people = Approvers(tmp_path / "keys")
    people.allow(project.root, "ana", "ben")
    two = {"uses": "approval", "by": ["*@example.com"], "count": 2}
    start(project, {"work": {"mode": "build", "gates": [two, "seal"]}})
    project.write({"limit.txt": "500\n"})
    assert code_of(project.agent.mode("clear")) == "approval_required"
    hand_in(people.answer("ana", reason="Agreed with finance"))
    for top in tops():
        assert "1 file changed, +1 -0" in top and "limit.txt" in top
        assert "Waiting: Approve the work as it stands (1 of 2 signed: ana" in top
        assert "Proved: Nothing." in top  # there is no seal yet
    hand_in(people.answer("ben"))
    ok(project.agent.mode("clear"))
    for top in tops():
        assert "Waiting:" not in top and "Proved: approval, seal" in top
        assert ", by person:ben" not in top
    assert all("Agreed with finance" in cli(name).out for name in ("show", "report"))


def test_a_run_that_a_gate_holds_names_the_files_that_failed(quick):
    runs.held(quick)
    assert all("1 file changed, +1 -1" in top and "Failing: adds" in top for top in tops())


def test_an_observed_run_keeps_its_failures_and_claims_no_seal(project):
    first = {"mode": "build", "gates": [{"name": "check", "run": "false"}]}
    last = {"mode": "build", "needs": "a", "gates": ["seal"]}
    start(project, {"a": first, "b": last}, {"observe": True})
    ok(project.agent.mode("set", name="b"))
    ok(project.agent.mode("clear"))
    for top in tops():
        assert "Proved: Nothing. " in top and "Failing: check" in top
        assert "Skipped: seal: an observed run has no seal" in top


def test_a_failed_command_is_at_the_top(project):
    steps = {"a": {"mode": "build"}, "ship": command("echo no route; exit 3", "a")}
    start(project, steps, inputs={"ticket": {"type": "string", "default": "SHOP-12"}})
    project.agent.mode("clear")
    for top in tops():
        assert "exited with code 3. no route" in top.partition("Change:")[0]
    assert "Input ticket: SHOP-12" in tops()[1]


def test_units_say_which_are_left_and_what_is_waited_for(project, tmp_path):
    stage = Stage(project, tmp_path / "stage")
    units.begin(stage, [units.unit("a"), units.unit("b", "a")], max_cost=1)
    units.drive(stage, default=units.WRITE + """; echo '{"type": "usage", "cost": 2}'""")
    for top in tops():
        assert "units, 1 of 2 done; left: b" in top and "Waiting: Raise max_cost" in top
    assert "Gate scope of unit a passed" in cli("show").out


def test_a_gate_that_did_not_apply_has_proved_nothing(project):
    gates = [{"name": "site", "run": "false", "paths": ["site/**"]}, {"name": "ok", "run": "true"}]
    start(project, {"work": {"mode": "build", "gates": gates}})
    project.write({"limit.txt": "500\n"})
    ok(project.agent.mode("clear"))
    for top in tops():
        assert "Proved: ok, on tree" in top and "Skipped: site: not applicable" in top


def test_only_a_request_that_nobody_answered_is_marked_as_lapsed(quick):
    runs.waiting(quick)
    assert "(lapsed)" not in cli("show").out
    ok(quick.agent.mode("submit", name="plan", artifact={**PLAN, "goal": "Another"}))
    quick.agent.mode("set", name="build")
    quick.approve()
    first, *_, last = (line for line in cli("show").out.splitlines() if "Asked a person" in line)
    assert "(lapsed)" in first and "(lapsed)" not in last
