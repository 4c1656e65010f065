"""What a person is shown of a plan, through the engine and the command."""

from tests.support.project import PLAN, UNIT, cli, code_of, ok


def submit(project, **fields):
    return project.agent.mode("submit", name="plan", artifact={**PLAN, "units": [UNIT | fields]})


def test_g10_the_approver_sees_every_path_that_becomes_writable(project):
    project.write({"deploy/a.sh": "", "deploy/prod/b.sh": ""})
    project.commit()
    project.start("feature", "Add double")
    writes = ["calc.py", "docs/cookie: notes.md", "deploy", "a.py, b.py", "infra", "deploy/*.sh"]
    ok(submit(project, writes=writes, removes_tests=["deploy/prod::x\nwrites: y"]))
    shown = [line.strip() for line in cli("approve").out.splitlines()]
    assert [line for line in shown if line.startswith("writes")] == [
        "writes: calc.py",
        "writes: 'docs/cookie: notes.md' (new)",
        "writes: deploy (a folder: everything below it; 2 files now)",
        "writes: 'a.py, b.py' (new)",
        "writes: infra (new: a file, or a folder and everything below it)",
        "writes: deploy/*.sh (a pattern: everything that it matches; 1 file now)",
        "writes, for its tests: test_calc.py",
        "writes, for its tests: deploy/prod (a folder: everything below it; 1 file now)",
    ]


def test_g10_a_plan_that_limits_nothing_or_cannot_be_shown_is_refused(project):
    project.start("feature", "Add double")
    for path, cause in (("**/*[!x]", "too broad"), ("docs/token=a1.md", "Name its folder")):
        refused = submit(project, writes=[path])
        assert code_of(refused) == "invalid_artifact" and cause in refused.error["message"]
    ok(submit(project, writes=["calc.py", "docs"]))
    project.approve()
    ok(project.agent.mode("set", name="code"))
