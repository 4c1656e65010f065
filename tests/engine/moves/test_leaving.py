"""On leaving a step: it answers for its own edits, and bad news comes early (G1, G10, G11)."""

import pytest

from tests.support.project import APPROVE, CHANGE, PLAN, cli, code_of, ok

WORK = {"default_action": "allow"}
KEY = {"keys.py": 'TOKEN = "ghp_' + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8" + '"\n'}


def writes(scope, **keys):
    return {"tools": {"safe": ["filesystem.read", f"filesystem.write({scope})"]}, **keys}


def chain(project, config=None, **modes):
    """One step for each mode, in this order."""
    names = list(modes)
    steps = {name: {"needs": names[at - 1 : at]} for at, name in enumerate(names)}
    project.define(modes, {"flow": {"steps": steps}}, config)
    project.start("flow")


def go(project, name):
    return project.agent.mode("set", name=name)


def message(result):
    assert code_of(result) == "verification_failed"
    return result.error["message"]


@pytest.mark.parametrize("gates", [[], ["scope"]])
def test_g1_an_edit_that_no_hook_saw_is_held_to_the_modes_scopes(project, gates):
    chain(project, spec=writes("specs/**", verify=gates), last=WORK)
    project.write({"specs/a.md": "Fine", "calc.py": "stray = 1\n"})
    for result in (project.agent.mode("verify"), go(project, "last")):
        assert "calc.py: not among the files that this step's mode may write" in message(result)
        assert "specs/a.md" not in message(result)
    project.git("checkout", "calc.py")
    assert [g["gate"] for g in ok(go(project, "last")).output.get("gates", [])] == gates
    assert cli("verify").code == 0


def test_g1_going_back_and_forth_does_not_pass_a_stray_edit_off(project):
    chain(project, first={}, spec=writes("specs/**"), last=WORK)
    ok(go(project, "spec"))
    project.write({"calc.py": "stray = 1\n"})
    for name in ("first", "spec"):
        ok(go(project, name))
    assert "calc.py" in message(go(project, "last"))
    project.approve()
    ok(go(project, "last"))


def test_g1_a_read_only_step_with_no_gates_answers_for_an_edit(project):
    chain(project, work=WORK, look={})
    project.edit(CHANGE)
    ok(go(project, "look"))
    project.write({"README.md": "Edited"})
    refused = message(project.agent.mode("clear"))
    assert "README.md" in refused and "calc.py" not in refused


@pytest.mark.parametrize(
    "mode",
    [
        {"tools": {"safe": ["edit_file"]}},
        {"tools": {"safe": ["Write"]}},
        {"tools": {"warn": ["filesystem.write"]}},
        {"tools": {"safe": ["delegate"]}, "delegates": {"builder": "last"}},
    ],
)
def test_g11_a_step_may_write_by_whichever_rule_lets_it(project, mode):
    chain(project, first=mode, last=WORK)
    project.write(CHANGE)
    ok(go(project, "last"))


@pytest.mark.parametrize(
    "design", [writes("docs/**"), writes("docs/**", verify=["approval"]), WORK]
)
def test_g11_what_an_earlier_step_may_write_is_not_blamed_on_a_later_one(project, design):
    build = writes("$plan", verify=["scope"])
    chain(project, design=design, draft={"verify": ["plan"]}, build=build, notes=writes("NEWS"))
    project.edit({"docs/design.md": "The design"})
    if "verify" in design:
        project.approve()
    ok(go(project, "draft"))
    ok(project.agent.mode("submit", artifact=PLAN))
    ok(go(project, "build"))
    project.write({**CHANGE, "docs/design.md": "Rewritten by the builder"})
    assert "docs/design.md: not in the approved plan" in message(go(project, "notes"))
    project.write({"docs/design.md": "The design"})
    ok(go(project, "notes"))
    project.edit({"NEWS": "A later step's own file"})
    ok(project.agent.mode("clear"))


def test_g1_a_steps_own_work_under_an_earlier_plan_is_held_to_the_new_one(project):
    chain(project, draft={"verify": ["plan"]}, build=writes("$plan", verify=["scope"]))
    narrow = {"goal": "Say so", "units": [{"id": "d", "writes": ["README.md"], "acceptance": "Ok"}]}
    ok(project.agent.mode("submit", artifact=PLAN))
    ok(go(project, "build"))
    project.edit(CHANGE)
    ok(go(project, "draft"))
    ok(project.agent.mode("submit", artifact=narrow))
    ok(go(project, "build"))
    assert "calc.py: not in the approved plan" in message(project.agent.mode("clear"))


def test_g11_a_later_steps_bad_news_is_told_to_the_writing_step(project):
    chain(project, work=WORK, look={"verify": ["verdict"]}, scan={"verify": ["secrets"]})
    project.edit(KEY)
    for result in (project.agent.mode("verify"), go(project, "look")):
        assert "secrets (step scan) failed" in message(result)
    project.edit({"keys.py": "TOKEN = None\n"})
    ok(go(project, "look"))
    ok(project.reviewer.mode("submit", artifact=APPROVE))
    ok(go(project, "scan"))
    ok(project.agent.mode("clear"))
    assert cli("verify").code == 0
    assert "checked ahead of its step" in cli("show").out


def test_g11_low_coverage_is_told_before_the_review_and_measured_once(project, tmp_path):
    hits = tmp_path / "hits"
    lcov = f"printf 'SF:calc.py\\nDA:5,1\\nDA:6,%s\\nend_of_record\\n' $(cat {hits}) > {{report}}"
    chain(project, {"gates": {"coverage": {"run": lcov}}}, work=WORK, look={"verify": ["coverage"]})
    project.edit(CHANGE)
    hits.write_text("0")
    assert "1 of 2 added lines" in message(go(project, "look"))
    hits.write_text("1")
    ok(go(project, "look"))
    ok(project.agent.mode("clear"))
    results = [(e.status, e.early, e.reused) for e in project.events("gate.checked")]
    assert results == [("failed", True, False), ("passed", True, False), ("passed", None, True)]


def test_g11_a_later_gate_that_cannot_check_is_told_and_does_not_hold_the_step(project):
    config = {"gates": {"coverage": {"run": "no-such-program"}}}
    chain(project, config, work=WORK, look={"verify": ["coverage"]})
    project.edit(CHANGE)
    assert "In step look, coverage will hold" in ok(project.agent.mode("verify")).output["message"]
    assert "coverage will hold the run" in ok(go(project, "look")).output["notes"][0]
    assert "could not check" in message(project.agent.mode("clear"))


def test_g11_nothing_is_demanded_early_that_a_later_writing_step_may_mend(project):
    chain(project, work=WORK, tidy=WORK, scan={"verify": ["secrets"]})
    project.edit(KEY)
    ok(go(project, "tidy"))
    assert "secrets (step scan) failed" in message(go(project, "scan"))


def test_g11_what_was_already_wrong_is_told_at_the_start(project, install):
    install(
        "from orchestrator.gates.protocol import Gate\n"
        "class Old(Gate):\n"
        "    def baseline(self, context):\n"
        "        return {'notes': ['2 warnings']}\n",
        old="{}:Old",
    )
    project.define({"work": {**WORK, "verify": ["old"]}}, {"flow": {"steps": {"work": {}}}})
    assert "old: 2 warnings" in cli("start", "flow").out
    assert "Already so before the run, in old: 2 warnings" in project.agent.guidance()
