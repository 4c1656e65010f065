"""`verify --range` in fresh clones of a real remote, which lack whatever no ref leads to."""

import base64
import json
import os
import shutil

import pytest

from orchestrator.audit.seals.coverage import verify_range
from orchestrator.engine.moves.statement import PAYLOAD_TYPE
from orchestrator.errors import BadInput
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.support.gates import Repo, git
from tests.support.project import cli, ok
from tests.support.sealing import lines

pytestmark = pytest.mark.slow


def in_ci(branch, *clone_options, **options):
    branch.publish()
    ci = branch.remote.clone("--branch=work", *clone_options)
    return verify_range(ci.root, "origin/main", "HEAD", **{"allow_rebase": True, **options})


def on_main(branch, base="HEAD~", **options):
    return verify_range(branch.remote.clone().root, base, "HEAD", allow_rebase=True, **options)


def squashed(branch):
    branch.publish()
    branch.teammate.squash("work")
    return on_main(branch)


def matches(report):
    assert (report.problems, report.uncovered, report.ok) == ([], [], True)
    return [seal["match"] for seal in report.seals]


def uncovered(report):
    assert not report.ok
    return report.uncovered


def resign(branch, run, change, home=None):
    file = branch.root / f".modegate/seals/{run}.json"
    statement = json.loads(base64.b64decode(json.loads(file.read_text())["payload"]))
    change(statement["predicate"])
    file.write_text(json.dumps(signing.sign(str(home or state_home()), PAYLOAD_TYPE, statement)))
    branch.amend()


def test_a_branch_is_exact_however_main_moves_and_needs_no_state(branch, tmp_path, monkeypatch):
    run = branch.seal({"a.txt": lines(l1="mine"), "new é.txt": "new\n"})
    branch.teammate.push({"b.txt": "theirs\n", ".modegate/config.yaml": "protect: [Makefile]\n"})
    branch.publish()
    monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "empty"))
    monkeypatch.chdir(branch.remote.clone().root)
    ran = cli("verify", "--range", "origin/main..origin/work", "--require", "quick", "--json")
    (seal,) = ran.json["seals"]
    assert (ran.code, ran.json["ok"], ran.json["uncovered"], ran.json["problems"]) == (0, 1, [], [])
    assert (seal["run"], seal["workflow"], seal["match"]) == (run, "quick", "exact")
    assert "1 seal covers its 2 changed files" in cli("verify", "--range=main...origin/work").out
    assert not (tmp_path / "empty").exists()


@pytest.mark.parametrize(
    ("update", "theirs"),
    [("rebase", {"a.txt": lines(l4="theirs")}), ("merge", {"b.txt": "theirs\n"})],
)
def test_the_same_patch_on_another_base_is_rebased(branch, update, theirs):
    branch.seal({"a.txt": lines(l1="mine")})
    branch.teammate.push(theirs)
    getattr(branch, update)()
    report = in_ci(branch, allow_rebase=False)
    assert uncovered(report) == [] and "--allow-rebase" in report.problems[0]
    assert matches(in_ci(branch, allow_rebase=False, rerun=True)) == ["rebased"]
    branch.teammate.push({"c.txt": "later\n"})
    assert matches(squashed(branch)) == ["rebased"]


def test_a_rerun_sees_what_only_the_new_base_breaks(branch):
    branch.seal({"a.txt": lines(l1="mine")})
    branch.teammate.push({"broken": ""})
    branch.rebase()
    assert "gate check ended failed" in in_ci(branch, rerun=True).problems[0]


@pytest.mark.parametrize("how", ["commits", "one commit", "seals first", "never committed between"])
def test_several_runs_on_one_file_may_be_split_or_squashed(branch, how):
    for n in range(3):
        branch.seal({"a.txt": lines(l1=f"take {n}"), f"{n}.txt": ""}, commit=how[:5] != "never")
    branch.commit()
    if how in ("one commit", "seals first"):
        branch.git("reset", "-q", "main")
        if how == "seals first":
            branch.git("add", ".modegate")
            branch.git("commit", "-qm", "Seals")
        branch.commit()
    assert matches(in_ci(branch)) == ["exact"] * 3
    branch.teammate.push({"a.txt": lines(l9="theirs")})
    branch.rebase()
    assert matches(in_ci(branch)) == ["rebased"] * 3
    branch.teammate.push({"a.txt": lines(l9="theirs", l20="more")})
    assert matches(squashed(branch)) == ["rebased"] * 3


@pytest.mark.parametrize("update", ["rebase", "merge"])
def test_runs_and_updates_of_one_file_may_take_turns(branch, update):
    branch.seal({"a.txt": lines(l1="mine")})
    branch.teammate.push({"a.txt": lines(l9="theirs")})
    getattr(branch, update)()
    branch.seal({"a.txt": lines(l1="better", l9="theirs")})
    branch.seal({"a.txt": lines(l1="best", l9="theirs")})
    assert matches(in_ci(branch)) == ["rebased", "exact", "exact"]
    branch.teammate.push({"a.txt": lines(l9="theirs", l20="more")})
    getattr(branch, update)()
    assert matches(in_ci(branch)) == ["rebased"] * 3
    branch.teammate.push({"a.txt": lines(l9="theirs", l20="more", l30="yet more")})
    branch.teammate.merge("work")
    assert matches(on_main(branch)) == ["rebased"] * 3


def test_content_that_a_squash_took_away_is_asked_for(branch):
    branch.seal({"a.txt": lines(l1="mine")})
    branch.teammate.push({"a.txt": lines(l9="theirs")})
    branch.rebase()
    branch.seal({"a.txt": lines(l1="better", l9="theirs")})
    assert "lacks the content" in squashed(branch).reasons["a.txt"]
    branch.publish()
    assert matches(on_main(branch)) == ["rebased", "exact"]


@pytest.mark.parametrize("theirs", [{"l1": "mine"}, {"l1": "mine", "l9": "theirs"}])
def test_upstream_may_have_made_one_of_the_edits(branch, theirs):
    branch.seal({"a.txt": lines(l1="mine"), "b.txt": None, "c.txt": ""})
    branch.teammate.push({"a.txt": lines(**theirs), "b.txt": None})
    branch.merge()
    assert len(matches(in_ci(branch))) == 1


def test_a_run_may_undo_part_of_an_earlier_one(branch):
    branch.seal({"a.txt": lines(l1="mine"), "c.txt": ""})
    branch.seal({"a.txt": lines()})
    assert matches(in_ci(branch)) == ["exact", "exact"]
    branch.teammate.push({"a.txt": lines(l9="theirs")})
    assert matches(squashed(branch)) == ["rebased", "rebased"]


def test_a_stretch_of_main_has_merges_squashes_and_rebases(branch):
    start = branch.git("rev-parse", "main")
    for n, name in enumerate(["first", "second", "third", "fourth"]):
        branch.git("switch", "-qc", name, "main")
        branch.seal({"a.txt": lines(**{f"l{5 * n + 1}": name}), "b.txt": "all make this edit\n"})
        branch.publish()
    branch.teammate.merge("first")
    branch.teammate.squash("second")
    branch.teammate.merge("third")
    branch.rebase()
    branch.git("push", "-q", "origin", "HEAD:main")
    assert matches(on_main(branch, start)) == ["exact", "rebased", "rebased", "rebased"]
    branch.teammate.push({"c.txt": "by hand\n"})
    assert uncovered(on_main(branch, start)) == ["c.txt"]


@pytest.mark.parametrize(
    ("when", "path"),
    [
        *((when, "a.txt") for when in ("before", "dirty before", "between", "amended")),
        *((when, "unsealed.txt") for when in ("between", "after")),
    ],
)
def test_g10_an_edit_outside_every_run_is_uncovered(branch, when, path):
    def by_hand(now):
        if now == when:
            with open(branch.root / path, "a") as file:
                file.write("by hand\n")
            {"dirty before": list, "amended": branch.amend}.get(when, branch.commit)()

    def edit(old, new):
        return {"a.txt": (branch.root / "a.txt").read_text().replace(old, new), f"{new}.txt": ""}

    by_hand("before"), by_hand("dirty before")
    branch.seal(edit("line 2\n", "one"))
    by_hand("between")
    branch.seal(edit("line 9\n", "two"))
    by_hand("after"), by_hand("amended")
    report = in_ci(branch, allow_rebase=False)
    assert uncovered(report) == [path] and len(report.problems) == 1
    assert path in report.problems[0] and "start quick --base origin/main" in report.problems[0]
    branch.teammate.push({"a.txt": lines(l20="theirs")})
    assert uncovered(squashed(branch)) == [path]


def test_g10_a_new_run_that_changed_nothing_does_not_cover_an_amend(branch):
    run = branch.seal({"a.txt": lines(l1="mine")})
    branch.write({"a.txt": lines(l1="amended")})
    branch.amend()
    branch.seal({}, commit=False)
    branch.amend()
    assert in_ci(branch).reasons == {"a.txt": f"It is not as run {run} left it."}


def test_a_later_edit_beside_a_runs_work_is_not_said_to_be_an_earlier_one(branch):
    run = branch.seal({"a.txt": lines(l1="mine")})
    branch.write({"a.txt": lines(l1="mine", l30="later")})
    branch.commit()
    why = f"Besides the work of run {run}, it has an unsealed edit."
    assert in_ci(branch).reasons == {"a.txt": why}


def test_g10_half_of_a_sealed_patch_is_not_that_patch(branch):
    branch.seal({"a.txt": lines(l1="mine"), "b.txt": "its guard\n"})
    branch.write({"b.txt": "b\n"})
    branch.amend()
    assert uncovered(in_ci(branch)) == ["b.txt"]
    branch.seal({"b.txt": "b\nmore\n"})
    assert uncovered(in_ci(branch)) == ["b.txt"]


def test_g10_the_same_lines_in_another_place_are_another_patch(branch):
    branch.seal({"a.txt": lines(l1="line 1\nguard")})
    branch.teammate.push({"a.txt": lines(l20="theirs")})
    branch.rebase()
    branch.write({"a.txt": lines(l9="line 9\nguard", l20="theirs")})
    branch.amend()
    assert uncovered(in_ci(branch)) == ["a.txt"]


def test_g10_a_merge_that_drops_upstreams_work_is_uncovered(branch):
    branch.seal({"a.txt": lines(l1="mine")})
    branch.teammate.push({"a.txt": lines(l9="their fix"), "b.txt": "fixed\n", "c.txt": "new\n"})
    branch.merge("--strategy=ours")
    assert uncovered(in_ci(branch)) == ["a.txt", "b.txt", "c.txt"]


def test_g10_a_conflict_that_was_resolved_by_hand_is_uncovered(branch):
    branch.seal({"a.txt": lines(l1="mine"), "c.txt": ""})
    branch.teammate.push({"a.txt": lines(l1="theirs")})
    branch.merge("--strategy-option=ours")
    assert uncovered(in_ci(branch)) == ["a.txt"]


def test_g10_a_merged_seal_cannot_cover_its_patch_again(branch):
    run = branch.seal({"b.txt": "buggy\n"})
    squashed(branch)
    branch.teammate.push({"b.txt": "b\n"}, "Revert")
    branch.git("fetch", "-q")
    branch.git("reset", "-q", "--hard", "origin/main")
    (branch.root / f".modegate/seals/{run}.json").rename(branch.root / ".modegate/seals/again.json")
    branch.write({"b.txt": "buggy\n"})
    branch.commit()
    assert uncovered(in_ci(branch)) == ["b.txt"]


def test_g6_an_empty_base_is_the_target_that_the_default_branch_names(branch):
    def uncovered_here():
        return cli("verify", "--range", "..", "--json").json["uncovered"]

    branch.write({".modegate/config.yaml": "target: work\n"})
    branch.commit()
    branch.publish()
    assert uncovered_here() == [".modegate/config.yaml"]
    branch.teammate.push({".modegate/config.yaml": "target: work\n"})
    branch.git("fetch", "-q")
    assert uncovered_here() == []


def test_an_amended_branch_is_covered_again_by_a_run_on_the_whole(branch):
    first = branch.seal({"a.txt": lines(l1="mine"), "c.txt": ""})
    branch.write({"a.txt": lines(l1="amended")})
    branch.amend()
    branch.teammate.push({"a.txt": lines(l9="theirs"), ".modegate/config.yaml": "protect: [x]\n"})
    branch.rebase()
    assert "start quick --base origin/main" in in_ci(branch).problems[-1]
    second = branch.seal({}, commit=False, base="origin/main")
    branch.amend()
    report = in_ci(branch, allow_rebase=False)
    assert matches(report) == ["exact"] and report.seals[0]["run"] == second
    assert first in report.notes[0] and matches(squashed(branch)) == ["exact"]


@pytest.mark.parametrize("update", ["rebase", "merge"])
def test_a_run_whose_base_moved_follows_an_earlier_one(branch, update):
    def work():
        branch.write({"a.txt": lines(l1="mine", l30="more")})
        branch.commit()
        branch.teammate.push({"a.txt": lines(l9="theirs"), "b.txt": "theirs\n"})
        getattr(branch, update)()

    branch.seal({"a.txt": lines(l1="mine"), "c.txt": ""})
    branch.seal(work)
    report = in_ci(branch)
    assert matches(report) == ["rebased", "exact"] and report.seals[1]["files"] == ["a.txt"]


def test_two_merge_bases_are_refused(branch):
    branch.seal({"c.txt": ""})
    branch.publish()
    theirs = branch.teammate.push({"b.txt": "theirs\n"})
    branch.teammate.merge("work")
    branch.git("fetch", "-q")
    branch.git("merge", "-q", "--no-edit", theirs)
    with pytest.raises(BadInput, match="Merge origin/main into it"):
        in_ci(branch)
    branch.merge()
    assert matches(in_ci(branch)) == []


def test_deletions_modes_links_and_binary_files_are_covered_and_checked(branch):
    def work():
        branch.write({"b.txt": None, "b.txt/inner": "", "data.bin": b"\0\1"})
        (branch.root / "a.txt").chmod(0o755)
        (branch.root / "link").symlink_to("a.txt")

    branch.seal(work)
    assert matches(in_ci(branch)) == ["exact"]
    branch.teammate.push({"a.txt": lines(l9="theirs"), "c.txt": ""})
    branch.rebase()
    assert matches(in_ci(branch)) == ["rebased"]
    (branch.root / "data.bin").chmod(0o755)
    branch.write({"c.txt": None, "link": None})
    (branch.root / "link").symlink_to("data.bin")
    branch.commit()
    assert uncovered(in_ci(branch)) == ["c.txt", "data.bin", "link"]


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        ({"a.txt": None, "moved.txt": lines()}, {"a.txt": lines(l9="theirs")}),
        ({"a.txt": None, "moved.txt": lines(l1="mine")}, {"a.txt": lines(l9="theirs")}),
        ({"a.txt": lines(l1="mine")}, {"a.txt": None, "moved.txt": lines()}),
        ({"a.txt": lines(l1="mine")}, {"a.txt": None, "moved.txt": lines(l9="theirs")}),
    ],
)
def test_one_side_may_rename_a_file_that_the_other_edits(branch, mine, theirs):
    branch.seal(mine)
    branch.teammate.push(theirs)
    branch.rebase()
    assert matches(in_ci(branch)) == ["rebased"]
    branch.write({"moved.txt": lines(l1="mine", l9="neither's")})
    branch.amend()
    assert "moved.txt" in uncovered(in_ci(branch))


@pytest.mark.parametrize("committed_inside", [True, False])
def test_a_submodule_is_covered_from_its_adding_to_its_removal(branch, tmp_path, committed_inside):
    def here():
        return verify_range(branch.root, "main", "HEAD")

    def edit(text, commit=True):
        branch.write({"lib/x.txt": text} if text else {})
        if commit:
            git(branch.root / "lib", "commit", "-qam", "Work")

    library = Repo(tmp_path, {"x.txt": "1\n"}).root
    branch.seal(lambda: branch.git("submodule", "add", "-q", str(library), "lib"))
    branch.seal(lambda: edit("2\n", committed_inside), commit=False)
    edit("", not committed_inside)
    branch.commit()
    assert matches(here()) == ["exact", "exact"]
    assert in_ci(branch).ok == committed_inside
    edit("by hand\n")
    branch.commit()
    assert uncovered(here()) == ["lib"]
    branch.git("branch", "-f", "main")
    branch.seal(lambda: branch.git("rm", "-q", "lib"))
    assert matches(here()) == ["exact"]


@pytest.mark.parametrize("stored", [b"\n", b"\r\n"])
def test_line_endings_that_git_converts_change_nothing(branch, stored):
    branch.teammate.push({"a.txt": lines().encode().replace(b"\n", stored)})
    branch.git("config", "core.autocrlf", "true")
    branch.rebase()
    (branch.root / "a.txt").unlink()
    branch.git("checkout", "a.txt")

    def work():
        branch.write({"a.txt": lines(l1="mine").encode().replace(b"\n", b"\r\n")})
        branch.commit()

    branch.seal(work)
    assert matches(in_ci(branch)) == ["exact"]


def test_files_that_were_dirty_are_uncovered_only_once_they_are_committed(branch):
    branch.write({"b.txt": "mine\n", "notes.txt": ""})
    branch.seal({"a.txt": lines(l1="mine")}, commit=False)
    branch.git("add", "a.txt", ".modegate")
    branch.git("commit", "-qm", "Work")
    report = in_ci(branch)
    assert matches(report) == ["exact"] and "commit lacks, to: b.txt, notes.txt." in report.notes[0]
    branch.commit()
    report = in_ci(branch)
    assert not any("commit lacks" in note for note in report.notes)
    assert uncovered(report) == ["b.txt", "notes.txt"] and "before run" in report.reasons["b.txt"]


def test_a_seal_of_an_earlier_version_is_read_against_its_base_commit(branch):
    def earlier(predicate):
        del predicate["patch"], predicate["time"]

    for text in ("one", "two", "three"):
        resign(branch, branch.seal({"a.txt": lines(l1=text)}), earlier)
    branch.teammate.push({"a.txt": lines(l9="theirs")})
    branch.merge()
    assert matches(in_ci(branch)) == ["rebased"] * 3
    assert "`git fetch origin " in squashed(branch).problems[0]


def test_g6_a_branch_brings_neither_its_own_key_nor_its_own_rules(branch, tmp_path):
    branch.write({".modegate/signers/new.pub": signing.public_key(str(tmp_path / "new"))})
    branch.commit()
    resign(branch, branch.seal({"c.txt": ""}), dict, tmp_path / "new")
    report = in_ci(branch)
    assert "c.txt" in uncovered(report) and "not one of the trusted keys" in report.problems[0]
    branch.git("reset", "-q", "--hard", "main")
    branch.define(workflows={"quick": {"steps": {"work": {}}}})
    branch.seal({"c.txt": ""})
    report = in_ci(branch)
    assert "c.txt" in uncovered(report) and "differ in workflow quick" in report.problems[0]


def test_a_key_that_main_dropped_no_longer_counts(branch, tmp_path):
    branch.seal({"c.txt": ""})
    branch.teammate.push({".modegate/signers/me.pub": "damaged"})
    report = in_ci(branch)
    assert uncovered(report) == ["c.txt"] and "me.pub" in report.notes[0]
    branch.teammate.push({".modegate/signers/me.pub": None})
    assert in_ci(branch).ok  # this machine's, as there is no other


def test_rules_in_a_bundle_or_behind_a_link_are_the_bases_too(branch, tmp_path):
    (tmp_path / "outside/modes").mkdir(parents=True)
    for old, new in (("modes/work.md", "../outside/modes"), ("workflows/quick.yaml", "shared")):
        os.makedirs(branch.root / new, exist_ok=True)
        shutil.move(branch.root / ".modegate" / old, branch.root / new)
    (branch.root / "rules").mkdir()
    (branch.root / "rules/workflows").symlink_to("../shared")
    branch.define(config={"bundles": {"inner": "rules", "outer": "../outside"}})
    branch.git("push", "-q", "origin", "HEAD:main")
    branch.seal({"c.txt": ""})
    assert matches(in_ci(branch, require=["quick"])) == ["exact"]
    branch.write({"shared/quick.yaml": "name: quick\nsteps: {work: {}}\n"})
    branch.seal({"d.txt": ""})
    assert "d.txt" in uncovered(in_ci(branch))


@pytest.mark.parametrize("what", ["--range", "--seal", "--file"])
def test_every_key_and_every_workflow_that_is_given_counts(branch, tmp_path, what):
    branch.git("rm", "-q", ".modegate/signers/me.pub")
    branch.commit()
    run = branch.seal({"c.txt": ""})
    cli("export", "--output", tmp_path / "run.jsonl")
    signing.public_key(str(tmp_path / "other"))
    mine, other = (signing.public_key_path(str(h)) for h in (state_home(), tmp_path / "other"))
    value = {"--range": "HEAD~..", "--seal": f".modegate/seals/{run}.json"}
    verify = ("verify", what, value.get(what, tmp_path / "run.jsonl"))
    assert cli(*verify, "--key", mine, "--key", other).code == 0
    assert cli(*verify, "--key", other, "--key", mine.parent).code == 0
    assert cli(*verify, "--key", other).code == 1
    if what != "--file":
        assert cli(*verify, "--require", "quick", "--require", "other").code == 0
        assert cli(*verify, "--require", "other", "--require", "quick").code == 0
        ran = cli(*verify, "--require", "other", "--require", "feature")
        assert ran.code == 1 and "other or feature is required" in ran.out


def test_a_waiver_counts_only_if_it_is_allowed(branch):
    branch.start("quick")
    branch.write({"broken": ""})
    branch.waive("check", "The server is down")
    ok(branch.agent.mode("clear"))
    branch.commit()
    assert "--allow-waivers" in in_ci(branch).problems[0]
    ran = cli("verify", "--range", "main..", "--allow-waivers", "--rerun")
    assert ran.code == 0 and "The server is down" in ran.out


def test_nothing_else_may_hide_among_the_seals(branch):
    run = branch.seal({"c.txt": ""})
    envelope = json.loads((branch.root / f".modegate/seals/{run}.json").read_text())
    envelope["signatures"][0]["sig"] = "AAAA"
    branch.write(
        {".modegate/seals/data.json": "{}", ".modegate/seals/x.json": json.dumps(envelope)}
    )
    branch.commit()
    report = in_ci(branch)
    assert uncovered(report) == [".modegate/seals/data.json"]
    assert report.problems[0].startswith(".modegate/seals/x.json does not count")


def test_a_seal_that_was_not_committed_is_pointed_out(branch):
    run = branch.seal({"b.txt": "mine\n"}, commit=False)
    branch.git("commit", "-qam", "Work")
    assert f"Commit .modegate/seals/{run}.json" in cli("verify", "--range", "main..").out


def test_a_shallow_clone_is_told_what_to_fetch_and_a_partial_one_will_do(branch):
    branch.seal({"a.txt": lines(l1="mine")})
    branch.teammate.push({"a.txt": lines(l9="theirs")})
    branch.rebase()
    branch.publish()
    for options in ([], ["--no-single-branch"]):
        ci = branch.remote.clone("--depth=1", "--branch=work", *options)
        with pytest.raises(BadInput, match="shallow") as refusal:
            verify_range(ci.root, "origin/main", "HEAD")
        ci.git(*str(refusal.value).split("`")[1].replace("'", "").split()[1:])
        assert verify_range(ci.root, "origin/main", "HEAD", allow_rebase=True).ok
    report = in_ci(branch, "--depth=2", "--no-single-branch")
    assert report.ok or "--unshallow" in report.problems[0]
    git(branch.remote.path, "config", "uploadpack.allowFilter", "true")
    assert matches(in_ci(branch, "--filter=blob:none")) == ["rebased"]


def test_unusable_input_names_the_cause(branch):
    for arguments, said in [
        (["--range", "main"], "Write BASE..HEAD"),
        (["--range", ""], "Write BASE..HEAD"),
        (["--range", "--all..HEAD"], "'--all' is not a commit"),
        (["--range", "main..", "--require", "quack"], "quick"),
        (["--range", "main..", "--key", "."], "has no public key"),
        (["--range", "main..", "--key", "a.txt"], "a.txt is not a public key"),
        (["--range", "main..", "--commit", "HEAD"], "goes with --seal"),
        (["--range", "main..", "--seal", "a.txt"], "one thing at a time"),
        (["--allow-rebase"], "goes with --range"),
    ]:
        ran = cli("verify", *arguments)
        assert ran.code == 2 and said in ran.err, arguments


def test_unsealed_work_is_sent_to_the_base_s_default_workflow(branch):
    branch.teammate.push({".modegate/config.yaml": "version: 1\ndefault_workflow: other\n"})
    branch.rebase()
    branch.write({"a.txt": "by hand\n"})
    branch.commit()
    for options, workflow in (([], "other"), (["--require", "quick"], "quick")):
        ran = cli("verify", "--range", "origin/main..HEAD", *options)
        assert f"Have the whole change judged with `modegate start {workflow} " in ran.out + ran.err


def test_a_seal_is_not_called_exact_when_no_commit_has_its_tree(branch):
    branch.git("tag", "start")
    branch.seal({"a.txt": lines(l1="mine")})
    branch.teammate.push({"b.txt": "theirs\n"})
    branch.rebase()
    report = verify_range(branch.root, "start", "HEAD")
    assert (report.uncovered, report.seals[0]["match"]) == (["b.txt"], "partial")
    assert len(report.problems) == 1
