"""A run while its repository moves: a real remote, and a teammate's clone."""

import subprocess

import pytest

from orchestrator.errors import BadInput
from tests.support.project import APPROVE, CHANGE, FILES, Project, cli, code_of, ok
from tests.support.remote import Remote
from tests.support.suites import Work
from tests.support.team import Team, text

pytestmark = pytest.mark.slow

MINE, FIX = {"a.txt": text(l1="mine")}, {"tax.txt": "rate 2\n"}
SECRET = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def refused(result):
    assert not result.success, result.output
    return result.error["message"]


@pytest.mark.parametrize("how", ["rebase", "merge"])
def test_upstreams_work_is_no_part_of_the_change(team, how):
    team.start("light")
    team.edit(MINE)
    team.commit()
    base = team.teammate.push({**FIX, "a.txt": text(l9="theirs"), "key.txt": SECRET})
    getattr(team, how)()
    shown = ok(team.agent.mode("diff")).output
    assert shown["files"] == [{"path": "a.txt", "status": "modified", "added": 1, "removed": 1}]
    assert shown["base"] == base and "+theirs" not in shown["diff"]
    assert "no part of the change" in shown["notes"][0]
    ok(team.agent.mode("set", name="review"))
    ok(team.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    sealed = team.finish()
    assert (sealed["base_commit"], list(sealed["changes"])) == (base, ["a.txt"])
    assert cli("verify").code == 0
    assert f"The base moved to {base[:12]}" in cli("show").out


def test_upstreams_lines_and_tests_are_not_the_runs(tmp_path):
    with Project(
        tmp_path / "shop", {**FILES, "test_old.py": "def test_old():\n    pass\n"}
    ) as shop:
        teammate = Remote(shop).teammate
        shop.reach("code")
        shop.edit(CHANGE)
        broken = "import os\n\n\ndef test_broken():\n    assert False\n"
        teammate.push({"test_old.py": None, "test_new.py": broken})
        shop.git("pull", "-q", "--rebase", "--autostash")
        gates = ok(shop.agent.mode("set", name="review")).output["gates"]
        said = {gate["gate"]: gate["summary"] for gate in gates}
        assert said["scope"] == "2 files changed, all within scope"
        assert said["tests"] == "2 tests passed; 1 failed before the run too"
        assert len(shop.events("approval.requested")) == 1  # the plan's approval stands


def test_g10_a_base_with_the_same_files_keeps_its_baseline(project, tmp_path):
    (service := tmp_path / "up").touch()
    work = Work(project, {"tests/test_a.py": f"test_fine true\ntest_db test -e {service}\n"})
    project.git("switch", "-qc", "other")
    project.commit()  # an empty one
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "other")
    assert code_of(work.agent.mode("verify")) == "approval_required"
    service.unlink()
    project.approve()  # it is upstream's
    assert "test_db" in work.refused({"calc.py": ""})
    assert len(project.events("base.moved")) == len(project.events("baseline.taken")) == 1


def test_undoing_upstreams_work_is_a_change(team):
    team.reviewed(MINE)
    team.teammate.push(FIX)
    team.merge("--strategy=ours")  # the very same files, on a new base
    assert team.changed() == ["a.txt", "tax.txt"]
    assert "stale" in refused(team.agent.mode("set", name="security"))


def test_undoing_a_merge_moves_the_base_back(team):
    team.start("light")
    team.edit(MINE)
    team.commit()
    team.teammate.push(FIX)
    team.merge()
    assert team.changed() == ["a.txt"]
    team.git("reset", "-q", "--hard", "ORIG_HEAD")
    assert team.changed() == ["a.txt"]


def test_what_was_there_before_the_run_stays_out_of_the_change(team):
    team.write({"b.txt": text(l1="committed earlier")})
    team.commit()
    team.write({"notes.txt": "mine\n"})
    team.start("light")
    team.edit(MINE)
    team.teammate.push({"b.txt": text(l9="theirs")})
    team.rebase()
    assert team.changed() == ["a.txt"]
    moved = team.events("base.moved")[-1]
    assert (moved.commit, moved.dirty) == (team.git("rev-parse", "HEAD"), ["notes.txt"])


def test_a_forced_push_upstream_is_followed(team):
    team.teammate.push({"wrong.txt": "oops\n"})
    team.rebase()
    team.start("light")
    team.edit(MINE)
    team.commit()
    team.teammate.git("reset", "-q", "--hard", "HEAD~")
    team.teammate.write(FIX)
    team.teammate.commit()
    team.teammate.git("push", "-q", "--force")
    team.git("fetch", "-q")
    team.git("rebase", "-q", "--onto", "origin/main", "HEAD~")
    assert team.changed() == ["a.txt"]


def test_a_remote_that_has_moved_on_since_the_fetch_still_vouches(team):
    team.start("light")
    team.teammate.push(FIX)
    team.rebase()
    later = team.teammate.push({"b.txt": "later\n"})
    assert team.changed() == []
    with pytest.raises(subprocess.CalledProcessError):  # nothing was fetched into the repository
        team.git("cat-file", "-e", later)


@pytest.mark.parametrize(
    "trick",
    [
        ["push -q origin HEAD:work"],
        ["push -q origin HEAD:main"],
        ["update-ref refs/remotes/origin/main HEAD"],
        ["branch -f main HEAD"],
        ["push -q origin HEAD:main", "reset -q --hard HEAD~", "merge -q origin/main"],
    ],
)
def test_g3_the_runs_own_commits_never_become_upstreams(team, trick):
    team.start("light")
    team.edit(MINE)
    team.commit()
    for command in trick:
        team.git(*command.split())
    assert team.changed() == ["a.txt"]


def test_a_rebase_from_another_branch_or_an_address_is_read_rightly(team):
    team.start("light")
    team.teammate.push(FIX)
    team.git("switch", "-q", "main")
    team.git("pull", "-q", "--rebase", team.remote.path.as_uri(), "main")
    team.git("rebase", "-q", "main", "work")
    team.edit(MINE)
    team.commit()
    team.git("push", "-q", "origin", "work")
    team.teammate.push({"b.txt": "theirs\n"})
    team.git("pull", "-q", "--rebase", team.remote.path.as_uri(), "main")
    assert team.changed() == ["a.txt"]


def on_main_by_hand(team, files):
    team.git("switch", "-q", "main")
    team.write(files)
    team.commit()
    team.git("switch", "-q", "work")


@pytest.mark.parametrize("pushed", [False, True])
@pytest.mark.parametrize("granted", [True, False])
def test_g5_a_person_says_whose_a_commit_from_this_machine_is(team, pushed, granted):
    team.start("light")
    on_main_by_hand(team, FIX)
    if pushed:
        team.git("push", "-q", "origin", "main")
    team.git("rebase", "-q", "main")
    waiting = team.agent.mode("set", name="review")
    assert code_of(waiting) == "approval_required" and "do not undo it" in refused(waiting)
    [request] = team.approve() if granted else team.reject()
    assert "  tax.txt" in request["lines"]
    assert team.changed() == ([] if granted else ["tax.txt"])


@pytest.mark.parametrize(
    ("trick", "cause"),
    [
        ("reflog expire --expire=now --all", "no remote is known to have"),
        ("remote set-url origin .", "its address has changed"),
        ("config url...insteadOf {remote}", "its address has changed"),
    ],
)
def test_g3_a_remote_or_a_reflog_that_was_tampered_with_proves_nothing(team, trick, cause):
    team.start("light")
    team.teammate.push(FIX)
    team.rebase()
    team.git(*(word.format(remote=team.remote.path) for word in trick.split()))
    assert cause in refused(team.agent.mode("verify"))


def test_a_remote_that_cannot_be_reached_is_asked_again(team):
    team.start("light")
    team.teammate.push(FIX)
    team.rebase()
    away = team.remote.path.rename(team.remote.path.with_name("away"))
    assert "origin could not be asked" in refused(team.agent.mode("verify"))
    away.rename(team.remote.path)
    ok(team.agent.mode("verify"))
    assert team.status()["requests"] == []


@pytest.mark.parametrize("target", [None, "develop"])
def test_what_the_target_had_at_the_start_needs_no_remote(tmp_path, target):
    with Team(tmp_path / "shop", remote=False, config=target and {"target": target}) as team:
        on_main_by_hand(team, FIX)
        team.git("branch", "-m", "main", target or "master")
        team.start("light")
        team.git("rebase", "-q", target or "master")
        assert team.changed() == []


def test_a_forge_may_update_or_rebase_the_pushed_branch(team):
    team.start("light")
    team.edit(MINE)
    team.commit()
    team.git("push", "-q", "-u", "origin", "work")
    base = team.teammate.push(FIX)
    team.teammate.merge("main", into="work")
    team.git("pull", "-q")
    assert team.changed() == ["a.txt"] and team.events("base.moved")[-1].commit == base
    team.teammate.git("rebase", "-q", "origin/main")
    team.teammate.git("push", "-q", "--force", "origin", "work")
    team.git("fetch", "-q")
    team.git("reset", "-q", "--hard", "origin/work")
    assert team.changed() == ["a.txt"]


@pytest.mark.parametrize("on_top", ["the forge's merge", "a teammate's commit"])
def test_g10_upstreams_commit_on_top_hides_no_secret_in_the_runs_own(team, on_top):
    team.start("light")
    team.edit({"key.txt": SECRET})
    team.commit()
    team.git("push", "-q", "-u", "origin", "work")
    theirs = {"theirs.txt": SECRET.replace("aB3", "Xy9")}
    if on_top == "the forge's merge":
        team.teammate.push(theirs)
        team.teammate.merge("main", into="work")
    else:
        team.teammate.git("fetch", "-q")
        team.teammate.git("switch", "-q", "work")
        team.teammate.write(theirs)
        team.teammate.commit()
        team.teammate.git("push", "-q", "origin", "work")
    team.git("pull", "-q")
    team.edit({"key.txt": "from the environment\n"})
    said = refused(team.agent.mode("set", name="review"))
    assert "key.txt:1 in commit" in said and "theirs.txt" not in said


@pytest.mark.parametrize("how", ["rebase", "merge"])
def test_g11_a_conflict_gets_advice_that_leads_on(team, how):
    team.reviewed(MINE)
    team.teammate.push({"a.txt": text(l1="theirs"), **FIX})
    with pytest.raises(subprocess.CalledProcessError):
        getattr(team, how)()
    advice = refused(team.agent.mode("set", name="security"))
    assert f"A git {how} is half done" in advice and 'name "code"' in advice and "a.txt" in advice
    warning = cli("status").err
    assert f"A git {how} is half done" in warning and "Conflicts: a.txt" in warning
    ok(team.agent.mode("set", name="code"))
    team.edit({"a.txt": text(l1="both")})
    team.git("add", "a.txt")
    team.git("-c", "core.editor=true", how, "--continue")
    assert cli("status").err == ""
    ok(team.agent.mode("set", name="review"))
    assert "stale" in refused(team.agent.mode("set", name="security"))
    ok(team.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    assert list(team.finish()["changes"]) == ["a.txt"]


def resolve_a_conflict(team):
    team.teammate.push({"a.txt": text(l1="theirs")})
    with pytest.raises(subprocess.CalledProcessError):
        team.merge()
    team.write({"a.txt": text(l1="mine and theirs")})
    team.commit()


def test_g11_a_conflict_resolved_before_a_detour_is_no_edit_of_the_detour(team):
    team.start("light")
    team.edit(MINE)
    team.commit()
    resolve_a_conflict(team)
    entered = ok(team.agent.mode("set", name="debug"))
    ok(team.agent.mode("set", name="code"))  # with no reproduction
    assert "no part of the change" in entered.output["notes"][0]


def test_g11_a_conflict_resolved_before_going_back_is_no_edit_of_that_step(team):
    team.reviewed(MINE)
    ok(team.agent.mode("set", name="security"))
    resolve_a_conflict(team)
    ok(team.agent.mode("set", name="review"))
    ok(team.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    assert list(team.finish()["changes"]) == ["a.txt"]


def test_g4_a_review_is_carried_over_a_rebase_for_the_same_patch(team):
    team.reviewed(MINE)
    for line in ("l7", "l10"):
        team.teammate.push({"a.txt": text(**{line: "theirs"})})
        team.rebase()
        ok(team.agent.mode("verify"))
    verdict = next(gate for gate in team.finish()["gates"] if gate["gate"] == "verdict")
    assert "carried over" in verdict["summary"]
    assert cli("verify").code == 0


def test_g4_a_review_is_not_carried_when_a_conflict_drops_part_of_the_patch(team):
    team.reviewed({**MINE, "b.txt": text(l1="mine")})
    team.teammate.push({"a.txt": text(l1="theirs")})
    team.merge("--strategy-option=theirs")
    assert "conflict" in refused(team.agent.mode("set", name="security"))


@pytest.mark.parametrize("independent", ["agent", "human"])
@pytest.mark.parametrize("carry", [True, False])
def test_a_gate_may_refuse_to_carry_a_review(tmp_path, independent, carry):
    with Team(tmp_path / "shop", verdict={"carry": carry, "independent": independent}) as team:
        team.reviewed(MINE)
        if independent == "human":
            team.approve()
        team.teammate.push(FIX)
        team.rebase()
        assert team.agent.mode("set", name="security").success == carry


def test_g10_an_objection_outlives_a_rebase(team):
    team.reviewed(MINE, {"verdict": "request_changes", "summary": "It is wrong"})
    team.teammate.push(FIX)
    team.rebase()
    ok(team.session("other").mode("submit", name="verdict", artifact=APPROVE))
    assert "requests changes" in refused(team.agent.mode("set", name="security"))


def test_line_endings_and_a_switch_away_and_back_void_nothing(team):
    team.git("config", "core.autocrlf", "true")
    team.git("switch", "-q", "-c", "other")
    team.write({"b.txt": "other\n"})
    team.commit()
    team.git("switch", "-q", "work")
    (team.root / "b.txt").write_text(text())
    team.git("add", "b.txt")
    team.reviewed(MINE)
    team.git("switch", "-q", "other")
    team.git("switch", "-q", "work")
    assert b"\r\n" in (team.root / "a.txt").read_bytes()
    team.teammate.push({"a.txt": text(l9="theirs")})
    team.rebase()
    assert ok(team.agent.mode("diff")).output["files"][0]["added"] == 1
    assert list(team.finish()["changes"]) == ["a.txt"]
    assert cli("verify").code == 0


def test_g4_line_endings_that_git_would_store_void_the_review(team):
    team.reviewed(MINE)
    (team.root / "a.txt").write_bytes(MINE["a.txt"].replace("\n", "\r\n").encode())
    assert "stale" in refused(team.agent.mode("set", name="security"))


def test_a_submodule_that_upstream_moved_is_no_part_of_the_change(team, tmp_path):
    with Project(tmp_path / "lib", {"x.txt": "1\n"}) as lib:
        local = ("-c", "protocol.file.allow=always", "submodule")
        team.teammate.git(*local, "add", "-q", str(lib.root), "lib")
        team.teammate.commit()
        team.teammate.git("push", "-q")
        team.rebase()
        team.git(*local, "update", "-q", "--init")
        team.reviewed(MINE)
        lib.write({"x.txt": "2\n"})
        lib.commit()
        team.teammate.git(*local, "update", "-q", "--remote")
        team.teammate.push({})
    team.rebase("--no-recurse-submodules")
    assert "git submodule update" in refused(team.agent.mode("verify"))
    team.git(*local, "update", "-q")
    assert list(team.finish()["changes"]) == ["a.txt"]


@pytest.mark.parametrize("put_away", ["commit -qam Work", "stash -q"])
def test_a_switch_to_other_work_is_noticed_and_explained(team, put_away):
    team.start("light")
    team.edit(MINE)
    team.git(*put_away.split())
    team.git("switch", "-q", "-c", "hotfix", "main")
    assert "modegate pause" in team.agent.guidance()
    advice = refused(team.agent.mode("verify"))
    assert "git switch work" in advice and "modegate pause" in advice
    assert "modegate pause" in team.agent.decide("bash", {"command": "git push"}).reason
    assert "modegate pause" in cli("status").err
    team.git("switch", "-q", "work")
    ok(team.agent.mode("verify"))


def test_a_run_with_no_work_yet_comes_back_from_a_new_branch(team):
    team.start("light")
    team.git("switch", "-q", "-c", "hotfix")
    team.write(FIX)
    team.commit()
    assert team.changed() == ["tax.txt"]
    team.git("switch", "-q", "work")
    assert team.changed() == []


def test_the_run_goes_with_its_work_to_a_new_branch(team):
    team.start("light")
    team.git("switch", "-q", "-c", "better-name")
    team.edit(MINE)
    team.commit()
    team.git("push", "-q", "origin", "better-name")
    shown = ok(team.agent.mode("diff")).output
    assert "the run goes on there" in shown["notes"][0] and len(shown["files"]) == 1


def test_a_base_makes_existing_work_the_change(team):
    fork = team.git("rev-parse", "HEAD")
    team.write(MINE)
    team.commit()
    team.git("push", "-q", "origin", "work")
    team.write({"new.txt": "uncommitted\n"})
    team.teammate.push(FIX)
    team.git("fetch", "-q")
    assert "2 files" in cli("start", "light", "--base", "origin/main").out
    assert (team.changed(), ok(team.agent.mode("diff")).output["base"]) == (
        ["a.txt", "new.txt"],
        fork,
    )
    team.merge()
    ok(team.agent.mode("set", name="review"))
    assert "is an author" in refused(team.agent.mode("submit", name="verdict", artifact=APPROVE))
    ok(team.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    sealed = team.finish()
    assert (list(sealed["changes"]), sealed["dirty"]) == (["a.txt", "new.txt"], [])


def test_g10_a_base_does_not_excuse_what_the_branch_broke(project):
    project.git("switch", "-q", "-c", "work")
    project.write({"calc.py": "def add(a, b):\n    return 0\n", "key.txt": SECRET})
    project.commit()
    project.git("rm", "-q", "key.txt")
    project.commit()
    project.start("quick", base="main")
    message = refused(project.agent.mode("set", name="review"))
    assert "1 test failed" in message and "key.txt:1 in commit" in message


@pytest.mark.parametrize(("base", "cause"), [("nowhere", "git fetch"), ("--all", "no commit")])
def test_a_base_that_is_no_commit_is_refused(team, base, cause):
    with pytest.raises(BadInput, match=cause):
        team.start("light", base=base)
    assert team.status()["run"] is None


def test_g11_a_run_says_when_upstreams_new_rules_will_refuse_its_seal(team):
    def warnings(result):
        return [note for note in ok(result).output.get("notes", ()) if "changed the rules" in note]

    config = (team.root / ".modegate/config.yaml").read_text()
    team.reviewed(MINE)
    team.teammate.push({".modegate/config.yaml": f"# A comment\n{config}"})
    team.rebase()
    assert not warnings(team.agent.mode("diff"))
    tip = team.teammate.push({".modegate/config.yaml": config.replace("Slow", "Done in CI")})
    team.rebase()
    [note] = warnings(team.agent.mode("set", name="security"))
    assert "in config." in note and f"`modegate start light --base {tip[:12]}`" in note
    assert warnings(team.agent.mode("clear")) == [note]
    team.commit()
    assert cli("verify", "--range", "origin/main..HEAD").code == 1
    team.start("light", base=tip[:12])
    ok(team.agent.mode("set", name="review"))
    ok(team.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    team.finish()
    team.commit()
    assert cli("verify", "--range", "origin/main..HEAD").code == 0
