from orchestrator.engine.tool import showing
from tests.support.project import APPROVE, PLAN, cli, ok
from tests.support.team import text

MINE = {"a.txt": text(l1="mine")}


def test_a_reviewer_is_given_the_base_and_the_files_whether_or_not_they_are_committed(team):
    base = team.git("rev-parse", "HEAD")
    team.start("light")
    team.edit(MINE)
    team.commit()
    team.edit({"né w.txt": "new\n"})
    ok(team.agent.mode("set", name="review"))
    guidance = team.reviewer.guidance()
    assert base[:12] in guidance and "a.txt, né w.txt" in guidance
    patch = ok(team.reviewer.mode("diff")).output["diff"]
    assert "+mine" in patch and "+new" in patch
    assert "+mine" not in ok(team.reviewer.mode("diff", name="né w.txt")).output["diff"]


def test_a_reviewer_is_given_the_plan_as_last_approved(project):
    project.reach("code")
    ok(project.agent.mode("set", name="plan"))
    ok(project.agent.mode("submit", name="plan", artifact={**PLAN, "goal": "Add triple"}))
    project.approve()
    ok(project.agent.mode("set", name="code"))
    assert "Task: Add triple" in project.reviewer.guidance()
    shown = ok(project.reviewer.mode("diff")).output
    assert shown["task"].startswith("Add triple") and shown["plan"]["goal"] == "Add triple"


def test_g1_the_patch_leaves_out_what_the_mode_may_not_read(team):
    team.start("light")
    team.write({".env": "WORD=sesame\n", "a.txt": "\x1b[2Jclear\n"})
    shown = ok(team.agent.mode("diff")).output
    assert "sesame" not in shown["diff"] and "may not read: .env" in shown["message"]
    printed = cli("diff").out
    assert "sesame" not in printed and "\x1b" not in printed and "+\\x1b[2Jclear" in printed


def test_a_long_patch_is_cut_between_files_and_says_so(team, monkeypatch):
    monkeypatch.setattr(showing, "MAX_PATCH", 250)
    team.start("light")
    team.edit({**MINE, "b.txt": text(l1="other")})
    shown = ok(team.agent.mode("diff")).output
    assert "+mine" in shown["diff"] and "b.txt" not in shown["diff"]
    assert "cut short" in shown["message"] and len(shown["files"]) == 2


def test_the_record_keeps_paths_and_counts_and_git_has_the_rest(team):
    team.start("light")
    team.edit(MINE)
    ok(team.agent.mode("set", name="review"))
    ok(team.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    team.finish()
    assert "+mine" in cli("diff").out
    assert "mine" not in cli("export").out
    team.git("checkout", "-q", "a.txt")
    listed = cli("diff", "--json").json
    assert listed["files"] == [{"path": "a.txt", "status": "modified", "added": 1, "removed": 1}]
    assert listed["diff"] is None
