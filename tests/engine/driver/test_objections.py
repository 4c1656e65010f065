"""The driver starts no reviewer in the hope of another answer, and holds agents to their scopes."""

from tests.support.driver import MODES, REQUEST_CHANGES, first_then, step, submit, writing
from tests.support.project import APPROVE, CHANGE

OBJECT_THEN_APPROVE = first_then(submit("verdict", REQUEST_CHANGES), submit("verdict", APPROVE))


def test_g10_a_review_with_nothing_to_rework_ends_the_run_as_failed(stage):
    stage.define({"review": step("judge")})
    for ended in (stage.run(review=OBJECT_THEN_APPROVE), stage.resume()):
        assert ended.code == 1
        assert "Say what it is" in ended.out and "objection stands" in ended.out
    assert stage.steps == ["review"]


def test_g10_one_units_reviewer_does_not_clear_anothers_objection(stage, project):
    units = [{"id": name, "writes": [f"{name}.md"], "acceptance": "Said"} for name in "xy"]
    stage.define(
        {
            "plan": {"mode": "look", "gates": ["plan"]},
            "code": step("build", "plan"),
            "review": step("judge", "code", each_unit=True),
        },
        max_rework=0,
    )
    plan = submit("plan", {"goal": "Write", "units": units})
    ended = stage.run(plan=plan, code=writing(CHANGE), review=OBJECT_THEN_APPROVE)
    assert ended.code == 3, ended.out
    assert "Go back to code once more" in ended.out
    assert project.status()["state"] == "waiting"


def test_g11_a_writer_that_ignores_the_review_fails_and_a_person_can_overrule(stage, project):
    stage.define({"code": step("build", attempts=1), "review": step("judge", "code")})
    ended = stage.run(code=writing(CHANGE), review=OBJECT_THEN_APPROVE)
    assert (ended.code, stage.steps) == (1, ["code", "review", "code"])
    assert "`modegate mode review`, then `modegate approve`" in " ".join(ended.out.split())
    assert project.set_mode("review").success
    project.approve()
    assert stage.resume().code == 0


def test_g1_a_program_that_writes_outside_its_modes_scope_is_told_to_undo_it(stage, project):
    spec = {"tools": {"safe": ["filesystem.write(specs/**)"]}}
    project.define({**MODES, "spec": spec}, {"flow": {"steps": {"spec": {}}}})
    stray = "mkdir specs; touch specs/a.md; echo >> calc.py"
    assert stage.run(spec=first_then(stray, "git checkout calc.py")).code == 0
    assert "calc.py: not among the files" in stage.prompt("spec", 2)
