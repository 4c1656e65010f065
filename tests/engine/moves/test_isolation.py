"""What is sealed is what was judged: whole runs, `git add -A`, and the check in a fresh clone."""

import subprocess
import sys

import pytest

from orchestrator.audit.seals.verification import verify_seal
from orchestrator.worktree.git import LARGE
from orchestrator.worktree.tree import MAX_LISTED
from tests.support.gates import git
from tests.support.project import APPROVE, code_of, ok

pytestmark = pytest.mark.slow

KEY = "AKIA" + "QWERTYUIOPASDFGH"
WORK = {"shop/notes.md": "Done.\n"}
REPORT = '<testsuite><testcase classname="a" name="b">%s</testcase></testsuite>'


class Journey:
    """Plan, code and review, where the suite is a shell command that has a baseline."""

    def __init__(self, project, suite, files=None, gates=None):
        self.project, self.agent, self.root, self.suite = (
            project,
            project.agent,
            project.root,
            suite,
        )
        self._counter = project.root.parent / "runs"
        tests = (
            f"echo >> '{self._counter}'; ({suite}) && code=0 || {{ code=1; x='<failure/>'; }}; "
            f"printf '{REPORT}' \"$x\" > {{report}}; exit $code"
        )
        writes = {"default_action": "allow", "verify": ["scope", "secrets"]}
        steps = {
            "plan": {},
            "work": {"needs": ["plan"], "gates": gates or [{"uses": "tests", "run": tests}]},
            "read": {"needs": ["work"]},
        }
        reads = {"verify": ["verdict", "seal"], "allowed_transitions": ["work"]}
        plans = {"verify": ["plan", "unchanged"]}
        project.write(files or {})
        project.define(
            modes={"plan": plans, "work": writes, "read": reads},
            workflows={"quick": {"steps": steps}},
        )

    @property
    def runs(self):
        return len(self._counter.read_text())

    def begin(self, *writes):
        self.run = self.project.start("quick", "Edit")
        unit = {"id": "u", "writes": [*WORK, *writes], "acceptance": "It works"}
        ok(self.agent.mode("submit", name="plan", artifact={"goal": "Edit", "units": [unit]}))
        ok(self.agent.mode("set", name="work"))
        self.project.edit(WORK)
        return self

    def refusal(self):
        result = self.agent.mode("set", name="read")
        assert code_of(result) == "verification_failed"
        return result.error["message"]

    def finish(self):
        ok(self.agent.mode("set", name="read"))
        ok(self.project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
        ok(self.agent.mode("clear"))
        self.seal = self.root / f".modegate/seals/{self.run}.json"
        return self

    def verified(self):
        return verify_seal(self.root, self.seal, require=["quick"])

    def clone(self):
        """Finishes and commits. The seal must verify, and the suite pass in the returned clone."""
        self.finish().project.commit()
        assert self.verified().problems == []
        git(self.root.parent, "clone", "-q", str(self.root), self.run)
        folder = self.root.parent / self.run
        self.committed = set(git(folder, "ls-files").splitlines())
        subprocess.run(self.suite, shell=True, cwd=folder, check=True)
        return folder


RATES = "mkdir -p shop; test -f shop/rates.md || echo good > shop/rates.md; grep good shop/rates.md"


def test_g10_a_planned_file_that_the_baseline_creates_is_judged(project):
    journey = Journey(project, RATES).begin("shop/rates.md")
    ok(project.agent.mode("set", name="read"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="work"))
    project.edit({"shop/rates.md": f"key = {KEY}\n"})
    refusal = journey.refusal()
    assert "secrets failed" in refusal and "tests failed" in refusal
    project.edit({"shop/rates.md": "good, and better\n"})
    assert (journey.clone() / "shop/rates.md").read_text() == "good, and better\n"


@pytest.mark.parametrize("planned", ["shop/lib/counting.md", "shop/lib/*.md"])
def test_g10_an_ignored_file_of_the_work_blocks_until_it_is_added(project, planned):
    journey = Journey(project, "true", {".gitignore": "*.tmp\nlib/\n"}).begin(planned)
    project.edit({"shop/lib/counting.md": "1\n"})
    refusal = journey.refusal()
    assert "shop/lib/counting.md: ignored by .gitignore:2" in refusal and "git add -f" in refusal
    assert not project.status()["requests"]  # no approval could make this seal true
    add = project.agent.decide("bash", {"command": "git add -f shop/lib/counting.md"})
    assert add.verdict == "allow"
    project.git("add", "-f", "shop/lib/counting.md")
    assert (journey.clone() / "shop/lib/counting.md").exists()


NEEDS = "test ! -f shop/notes.md || test -f %s"


def test_g10_a_change_that_needs_an_ignored_file_fails_as_in_a_fresh_clone(project):
    journey = Journey(project, NEEDS % "lib/x.md", {".gitignore": "lib/\n"}).begin()
    project.write({"lib/x.md": "by a script\n"})
    assert "ran without these files, which a fresh clone would not have: lib/x" in journey.refusal()
    assert (project.root / "lib/x.md").read_text() == "by a script\n"


def test_g11_a_person_can_let_the_gates_use_a_secret_file_and_the_seal_names_it(project):
    journey = Journey(project, NEEDS % ".env", {".gitignore": ".env\n"}).begin()
    project.write({".env": "URL=local\n"})
    refusal = journey.refusal()
    assert "Never commit .env" in refusal and "git add -f" not in refusal
    project.approve()
    journey.finish().project.commit()
    report = journey.verified()
    assert report.ok and report.notes[0].endswith("as a person allowed: .env")


def test_g10_a_pass_does_not_rest_on_a_file_that_appeared_while_it_ran(project, tmp_path):
    stranger = f"if rm '{tmp_path}/once' 2>/dev/null; then echo 1 > data.bin; fi"
    journey = Journey(project, f"{stranger}; {NEEDS % 'data.bin'}").begin()
    (tmp_path / "once").touch()
    assert "would not have: data.bin" in journey.refusal()
    assert "data.bin" in journey.refusal()


def test_g11_output_stays_on_disk_and_out_of_the_commit_and_costs_no_second_run(project):
    made = ["dist/app.js", "odd [1] .bin", "shop.egg-info/PKG-INFO", "__pycache__/a.pyc"]
    suite = "; ".join(f"mkdir -p \"$(dirname '{p}')\"; echo $$ > '{p}'" for p in made)
    journey = Journey(project, f"{suite}; test ! -f shop/notes.md || echo $$ > report.xml").begin()
    told = str(ok(project.agent.mode("verify")).output)
    assert "Outside the change" in told and "dist/app.js, odd [1] .bin, report.xml" in told
    journey.clone()
    assert journey.runs == 2  # the baseline, and the one tree
    assert journey.committed.isdisjoint([*made, "report.xml"])
    assert all((project.root / path).exists() for path in made)
    project.git("add", "-f", "dist/app.js")
    project.commit()
    assert journey.verified().differing == ["dist/app.js"]


def test_g10_an_earlier_runs_leftover_is_still_outside_until_a_plan_names_it(project):
    journey = Journey(project, RATES).begin()
    journey.clone()
    assert "shop/rates.md" not in journey.committed
    project.write({"shop/rates.md": "bad\n"})  # set aside, so the suite makes a good one
    journey.begin("README.md").project.edit({"README.md": "More.\n"})
    journey.clone()
    journey.begin("shop/rates.md").project.edit({"shop/rates.md": "good, by hand\n"})
    assert (journey.clone() / "shop/rates.md").read_text() == "good, by hand\n"


def test_g10_an_agents_edit_to_a_leftover_is_not_dropped_in_silence(project):
    journey = Journey(project, RATES).begin("shop/*.md")
    project.edit({"shop/rates.md": "good, by hand\n"})
    assert "shop/rates.md: ignored by .git/info/exclude:" in journey.refusal()
    project.git("add", "-f", "shop/rates.md")
    assert (journey.clone() / "shop/rates.md").read_text() == "good, by hand\n"


@pytest.mark.parametrize("tracked", [False, True])
def test_g11_a_database_that_the_suite_rewrites_is_no_dead_end_and_is_not_lost(project, tracked):
    journey = Journey(project, "echo $$ >> test.db", {"test.db": "mine\n"} if tracked else {})
    project.write({"test.db": "mine\n"})
    journey.begin().clone()
    assert (project.root / "test.db").read_text() == "mine\n"
    assert ("test.db" in journey.committed) == tracked


def test_g10_a_pass_does_not_rest_on_a_database_that_becomes_a_leftover(project):
    gates = [{"name": "check", "run": "grep seed test.db && echo $$ >> test.db"}]
    journey = Journey(project, "true", gates=gates)
    project.write({"test.db": "seed\n"})
    assert "would not have: test.db" in journey.begin().refusal()
    project.git("add", "-f", "test.db")
    assert (journey.clone() / "test.db").read_text() == "seed\n"


@pytest.mark.parametrize("path", ["README.md", "mine.txt", "new.py"])
def test_g11_a_persons_edit_during_a_gate_voids_the_round_and_stays(project, tmp_path, path):
    person = f"if rm '{tmp_path}/once' 2>/dev/null; then echo edited > {path}; fi"
    journey = Journey(project, person)
    project.write({"mine.txt": "untracked\n"})
    journey.begin()
    (tmp_path / "once").touch()
    assert f"count for nothing: {path}." in journey.refusal()
    assert (project.root / path).read_text() == "edited\n"


def test_g10_a_file_that_an_agents_call_wrote_during_a_gate_is_no_leftover(project, tmp_path):
    (tmp_path / "agent.py").write_text(
        "import os; from orchestrator import Orchestrator\n"
        "del os.environ['MODEGATE_SESSION']\n"
        "Orchestrator().session('agent').decide('write_file', {'file_path': 'shop/more.md'})\n"
        "open('shop/more.md', 'w').close()"
    )
    gates = [{"name": "check", "run": f"'{sys.executable}' '{tmp_path}/agent.py'"}]
    journey = Journey(project, "true", gates=gates).begin("shop/*.md")
    assert "count for nothing: shop/more.md." in journey.refusal()


def test_g11_a_gate_finds_what_an_earlier_one_built(project, tmp_path):
    build = {"name": "build", "run": "mkdir -p dist; echo 1 > dist/app.js"}
    smoke = {"name": "smoke", "run": f"test -f dist/app.js && test -f '{tmp_path}/up'"}
    journey = Journey(project, "true", {".gitignore": "dist/\n"}, [build, smoke]).begin()
    assert "smoke failed" in journey.refusal()
    (tmp_path / "up").touch()
    journey.clone()


def test_g11_a_command_about_one_moment_is_never_run_twice(project, tmp_path):
    publish = {"name": "publish", "run": f"echo >> '{tmp_path}/sent'; touch id", "recheck": False}
    Journey(project, "true", gates=[publish]).begin().clone()
    assert (tmp_path / "sent").read_text() == "\n"


def test_g11_git_may_prune_what_the_run_began_on(project):
    journey = Journey(project, "true", {"old.md": "committed\n"})
    project.write({"README.md": "staged\n"})
    project.git("add", "README.md")
    journey.begin("README.md", "old.md")
    project.edit({"README.md": "new\n", "old.md": "new\n"})
    base = project.git("rev-parse", "HEAD")
    project.git("commit", "-qa", "--amend", "-m", "Reworded")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    with pytest.raises(subprocess.CalledProcessError):
        project.git("cat-file", "-e", base)
    journey.clone()
    assert not list((project.root / ".git/modegate/pins").iterdir())


def test_g10_a_secret_is_found_in_a_file_too_large_to_load(project):
    journey = Journey(project, "true").begin("big.md")
    project.write({"big.md": "\n" * (LARGE - 10) + f"{KEY}\n"})
    assert f"big.md:{LARGE - 9}: AWS" in journey.refusal()


def test_a_seal_does_not_list_the_many_files_that_the_run_left_alone(project):
    journey = Journey(project, "true")
    project.write({"mine.txt": "", **{f"data/{n}.txt": "" for n in range(MAX_LISTED + 1)}})
    journey.begin().finish()
    assert project.events("run.started")[0].data["dirty"] == ["data/", "mine.txt"]
    assert journey.seal.stat().st_size < 6000
    for paths, holds in ((WORK, True), (["data/1.txt"], False), (["data"], True), (["."], True)):
        project.git("add", *paths)
        project.git("commit", "-qm", "More")
        assert journey.verified().ok == holds, paths
    project.write({"data/1.txt": "no gate saw this"})
    project.commit()
    assert not journey.verified().ok


def test_a_failure_is_not_blamed_on_a_cache_or_on_what_only_a_gate_wrote(project):
    suite = "echo >> a.tsbuildinfo; echo > made.bin; test ! -e shop/notes.md"
    files = {".gitignore": "*.tsbuildinfo\n*.bin\n", "a.tsbuildinfo": ""}
    refusal = Journey(project, suite, files).begin().refusal()
    assert "1 test failed" in refusal
    assert "It ran without" not in refusal and "tsbuildinfo" not in refusal


@pytest.mark.parametrize("way_on", ["add", "approve"])
def test_g10_a_change_cannot_begin_to_need_an_ignored_file_from_before_the_run(project, way_on):
    files = {".gitignore": "var/\n", "var/rates.csv": "1\n", "shop/check.txt": "true\n"}
    journey = Journey(project, "sh shop/check.txt", files).begin("shop/check.txt")
    project.edit({"shop/check.txt": "test -f var/rates.csv\n"})
    assert "a fresh clone would not have: var/rates.csv" in journey.refusal()
    assert (project.root / "var/rates.csv").read_text() == "1\n"
    if way_on == "add":
        project.git("add", "-f", "var/rates.csv")
        journey.refusal()  # the plan does not name it
        project.approve()
        assert (journey.clone() / "var/rates.csv").exists()
    else:
        project.approve()
        journey.finish().project.commit()
        assert journey.verified().notes[0].endswith("as a person allowed: var/rates.csv")


def test_g10_a_change_that_names_an_uncommitted_file_is_told_of_before_the_review(project):
    journey = Journey(project, "true")
    project.write({"helper.sh": "true\n", "todo.txt": ""})
    journey.begin("shop/check.txt")
    project.edit({"shop/check.txt": "sh helper.sh\n"})
    [note] = ok(project.agent.mode("set", name="read")).output["notes"]
    assert "uncommitted before the run: helper.sh. " in note and "--base" in note
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    seal = project.root / ok(project.agent.mode("clear")).output["seal"]
    project.git("add", "shop")
    project.git("commit", "-qm", "The run's work alone")
    assert "the commit lacks, to: helper.sh, todo.txt." in verify_seal(project.root, seal).notes[0]


@pytest.mark.parametrize(("moved_to", "passes"), [("src/b.js", False), ("src/a.ts", True)])
def test_g10_old_build_output_does_not_stand_in_for_a_deleted_source(project, moved_to, passes):
    project.write({".gitignore": "dist/\n", "src/a.js": "// a\n", "dist/a.js": "// a\n"})
    steps = {"work": {"gates": [{"name": "built", "run": "test -f dist/a.js"}]}}
    project.define(
        modes={"work": {"default_action": "allow"}}, workflows={"quick": {"steps": steps}}
    )
    project.start("quick", "Rename")
    project.git("mv", "src/a.js", moved_to)
    result = project.agent.mode("verify")
    assert result.success == passes, result.error
    assert passes or "would not have: dist/a.js. That is the old build" in result.error["message"]
    assert (project.root / "dist/a.js").read_text() == "// a\n"
