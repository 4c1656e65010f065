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


def in_ci(team, *clone_options, **options):
    team.publish()
    ci = team.remote.clone("--branch=work", *clone_options)
    return verify_range(ci.root, "origin/main", "HEAD", **{"allow_rebase": True, **options})


def on_main(team, base="HEAD~", **options):
    return verify_range(team.remote.clone().root, base, "HEAD", allow_rebase=True, **options)


def squashed(team):
    team.publish()
    team.teammate.squash("work")
    return on_main(team)


def matches(report):
    assert (report.problems, report.uncovered, report.ok) == ([], [], True)
    return [seal["match"] for seal in report.seals]


def uncovered(report):
    assert not report.ok
    return report.uncovered


def resign(team, run, change, home=None):
    file = team.root / f".modegate/seals/{run}.json"
    statement = json.loads(base64.b64decode(json.loads(file.read_text())["payload"]))
    change(statement["predicate"])
    file.write_text(json.dumps(signing.sign(str(home or state_home()), PAYLOAD_TYPE, statement)))
    team.amend()


def test_a_branch_is_exact_however_main_moves_and_needs_no_state(team, tmp_path, monkeypatch):
    run = team.seal({"a.txt": lines(l1="mine"), "new é.txt": "new\n"})
    team.teammate.push({"b.txt": "theirs\n", ".modegate/config.yaml": "protect: [Makefile]\n"})
    team.publish()
    monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "empty"))
    monkeypatch.chdir(team.remote.clone().root)
    ran = cli("verify", "--range", "origin/main..origin/work", "--require", "quick", "--json")
    (seal,) = ran.json["seals"]
    assert (ran.code, ran.json["ok"], ran.json["uncovered"], ran.json["problems"]) == (0, 1, [], [])
    assert (seal["run"], seal["workflow"], seal["match"]) == (run, "quick", "exact")
    assert "1 seal covers its 2 changed files" in cli("verify", "--range=main...origin/work").out
    assert not (tmp_path / "empty").exists()


@pytest.mark.parametrize("update", ["rebase", "merge"])
@pytest.mark.parametrize("theirs", [{"b.txt": "theirs\n"}, {"a.txt": lines(l4="theirs")}])
def test_the_same_patch_on_another_base_is_rebased(team, update, theirs):
    team.seal({"a.txt": lines(l1="mine")})
    team.teammate.push(theirs)
    getattr(team, update)()
    report = in_ci(team, allow_rebase=False)
    assert uncovered(report) == [] and "--allow-rebase" in report.problems[0]
    assert matches(in_ci(team, allow_rebase=False, rerun=True)) == ["rebased"]
    team.teammate.push({"c.txt": "later\n"})
    assert matches(squashed(team)) == ["rebased"]


def test_a_rerun_sees_what_only_the_new_base_breaks(team):
    team.seal({"a.txt": lines(l1="mine")})
    team.teammate.push({"broken": ""})
    team.rebase()
    assert "gate check ended failed" in in_ci(team, rerun=True).problems[0]


@pytest.mark.parametrize("how", ["commits", "one commit", "seals first", "never committed between"])
def test_several_runs_on_one_file_may_be_split_or_squashed(team, how):
    for n in range(3):
        team.seal({"a.txt": lines(l1=f"take {n}"), f"{n}.txt": ""}, commit=how[:5] != "never")
    team.commit()
    if how in ("one commit", "seals first"):
        team.git("reset", "-q", "main")
        if how == "seals first":
            team.git("add", ".modegate")
            team.git("commit", "-qm", "Seals")
        team.commit()
    assert matches(in_ci(team)) == ["exact"] * 3
    team.teammate.push({"a.txt": lines(l9="theirs")})
    team.rebase()
    assert matches(in_ci(team)) == ["rebased"] * 3
    team.teammate.push({"a.txt": lines(l9="theirs", l20="more")})
    assert matches(squashed(team)) == ["rebased"] * 3


@pytest.mark.parametrize("update", ["rebase", "merge"])
def test_runs_and_updates_of_one_file_may_take_turns(team, update):
    team.seal({"a.txt": lines(l1="mine")})
    team.teammate.push({"a.txt": lines(l9="theirs")})
    getattr(team, update)()
    team.seal({"a.txt": lines(l1="better", l9="theirs")})
    assert matches(in_ci(team)) == ["rebased", "exact"]
    team.teammate.push({"a.txt": lines(l9="theirs", l20="more")})
    getattr(team, update)()
    assert matches(in_ci(team)) == ["rebased", "rebased"]


def test_a_run_may_undo_part_of_an_earlier_one(team):
    team.seal({"a.txt": lines(l1="mine"), "c.txt": ""})
    team.seal({"a.txt": lines()})
    assert matches(squashed(team)) == ["exact", "exact"]


def test_a_stretch_of_main_has_merges_squashes_and_rebases(team):
    start = team.git("rev-parse", "main")
    for n, name in enumerate(["first", "second", "third", "fourth"]):
        team.git("switch", "-qc", name, "main")
        team.seal({"a.txt": lines(**{f"l{5 * n + 1}": name}), "b.txt": "all make this edit\n"})
        team.publish()
    team.teammate.merge("first")
    team.teammate.squash("second")
    team.teammate.merge("third")
    team.rebase()
    team.git("push", "-q", "origin", "HEAD:main")
    assert matches(on_main(team, start)) == ["exact", "rebased", "rebased", "rebased"]
    team.teammate.push({"c.txt": "by hand\n"})
    assert uncovered(on_main(team, start)) == ["c.txt"]


@pytest.mark.parametrize("when", ["before", "dirty before", "between", "after", "amended"])
@pytest.mark.parametrize("path", ["a.txt", "unsealed.txt"])
def test_g10_an_edit_outside_every_run_is_uncovered(team, when, path):
    def by_hand(now):
        if now == when:
            with open(team.root / path, "a") as file:
                file.write("by hand\n")
            {"dirty before": list, "amended": team.amend}.get(when, team.commit)()

    def edit(old, new):
        return {"a.txt": (team.root / "a.txt").read_text().replace(old, new), f"{new}.txt": ""}

    by_hand("before"), by_hand("dirty before")
    team.seal(edit("line 2\n", "one"))
    by_hand("between")
    team.seal(edit("line 9\n", "two"))
    by_hand("after"), by_hand("amended")
    report = in_ci(team, allow_rebase=False)
    assert uncovered(report) == [path] and len(report.problems) == 1
    assert path in report.problems[0] and "start quick --base origin/main" in report.problems[0]
    team.teammate.push({"a.txt": lines(l20="theirs")})
    assert uncovered(squashed(team)) == [path]


def test_g10_a_new_run_that_changed_nothing_does_not_cover_an_amend(team):
    run = team.seal({"a.txt": lines(l1="mine")})
    team.write({"a.txt": lines(l1="amended")})
    team.amend()
    team.seal({}, commit=False)
    team.amend()
    assert in_ci(team).reasons == {"a.txt": f"It is not as run {run} left it."}


def test_g10_half_of_a_sealed_patch_is_not_that_patch(team):
    team.seal({"a.txt": lines(l1="mine"), "b.txt": "its guard\n"})
    team.write({"b.txt": "b\n"})
    team.amend()
    assert uncovered(in_ci(team)) == ["b.txt"]
    team.seal({"b.txt": "b\nmore\n"})
    assert uncovered(in_ci(team)) == ["b.txt"]


def test_g10_the_same_lines_in_another_place_are_another_patch(team):
    team.seal({"a.txt": lines(l1="line 1\nguard")})
    team.teammate.push({"a.txt": lines(l20="theirs")})
    team.rebase()
    team.write({"a.txt": lines(l9="line 9\nguard", l20="theirs")})
    team.amend()
    assert uncovered(in_ci(team)) == ["a.txt"]


def test_g10_a_merge_that_drops_upstreams_work_is_uncovered(team):
    team.seal({"a.txt": lines(l1="mine")})
    team.teammate.push({"a.txt": lines(l9="their fix"), "b.txt": "fixed\n", "c.txt": "new\n"})
    team.merge("--strategy=ours")
    assert uncovered(in_ci(team)) == ["a.txt", "b.txt", "c.txt"]


def test_g10_a_conflict_that_was_resolved_by_hand_is_uncovered(team):
    team.seal({"a.txt": lines(l1="mine"), "c.txt": ""})
    team.teammate.push({"a.txt": lines(l1="theirs")})
    team.merge("--strategy-option=ours")
    assert uncovered(in_ci(team)) == ["a.txt"]


def test_g10_a_merged_seal_cannot_cover_its_patch_again(team):
    run = team.seal({"b.txt": "buggy\n"})
    squashed(team)
    team.teammate.push({"b.txt": "b\n"}, "Revert")
    team.git("fetch", "-q")
    team.git("reset", "-q", "--hard", "origin/main")
    (team.root / f".modegate/seals/{run}.json").rename(team.root / ".modegate/seals/again.json")
    team.write({"b.txt": "buggy\n"})
    team.commit()
    assert uncovered(in_ci(team)) == ["b.txt"]


def test_two_merge_bases_are_refused(team):
    team.seal({"c.txt": ""})
    team.publish()
    theirs = team.teammate.push({"b.txt": "theirs\n"})
    team.teammate.merge("work")
    team.git("fetch", "-q")
    team.git("merge", "-q", "--no-edit", theirs)
    with pytest.raises(BadInput, match="Merge origin/main into it"):
        in_ci(team)
    team.merge()
    assert matches(in_ci(team)) == []


def test_deletions_modes_links_and_binary_files_are_covered_and_checked(team):
    def work():
        team.write({"b.txt": None, "b.txt/inner": "", "data.bin": b"\0\1"})
        (team.root / "a.txt").chmod(0o755)
        (team.root / "link").symlink_to("a.txt")

    team.seal(work)
    assert matches(in_ci(team)) == ["exact"]
    team.teammate.push({"a.txt": lines(l9="theirs"), "c.txt": ""})
    team.rebase()
    assert matches(in_ci(team)) == ["rebased"]
    (team.root / "data.bin").chmod(0o755)
    team.write({"c.txt": None, "link": None})
    (team.root / "link").symlink_to("data.bin")
    team.commit()
    assert uncovered(in_ci(team)) == ["c.txt", "data.bin", "link"]


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        ({"a.txt": None, "moved.txt": lines()}, {"a.txt": lines(l9="theirs")}),
        ({"a.txt": None, "moved.txt": lines(l1="mine")}, {"a.txt": lines(l9="theirs")}),
        ({"a.txt": lines(l1="mine")}, {"a.txt": None, "moved.txt": lines()}),
        ({"a.txt": lines(l1="mine")}, {"a.txt": None, "moved.txt": lines(l9="theirs")}),
    ],
)
def test_one_side_may_rename_a_file_that_the_other_edits(team, mine, theirs):
    team.seal(mine)
    team.teammate.push(theirs)
    team.rebase()
    assert matches(in_ci(team)) == ["rebased"]
    team.write({"moved.txt": lines(l1="mine", l9="neither's")})
    team.amend()
    assert "moved.txt" in uncovered(in_ci(team))


@pytest.mark.parametrize("committed_inside", [True, False])
def test_a_submodule_is_covered_from_its_adding_to_its_removal(team, tmp_path, committed_inside):
    def here():
        return verify_range(team.root, "main", "HEAD")

    def edit(text, commit=True):
        team.write({"lib/x.txt": text} if text else {})
        if commit:
            git(team.root / "lib", "commit", "-qam", "Work")

    library = Repo(tmp_path, {"x.txt": "1\n"}).root
    team.seal(lambda: team.git("submodule", "add", "-q", str(library), "lib"))
    team.seal(lambda: edit("2\n", committed_inside), commit=False)
    edit("", not committed_inside)
    team.commit()
    assert matches(here()) == ["exact", "exact"]
    assert in_ci(team).ok == committed_inside
    edit("by hand\n")
    team.commit()
    assert uncovered(here()) == ["lib"]
    team.git("branch", "-f", "main")
    team.seal(lambda: team.git("rm", "-q", "lib"))
    assert matches(here()) == ["exact"]


@pytest.mark.parametrize("stored", [b"\n", b"\r\n"])
def test_line_endings_that_git_converts_change_nothing(team, stored):
    team.teammate.push({"a.txt": lines().encode().replace(b"\n", stored)})
    team.git("config", "core.autocrlf", "true")
    team.rebase()
    (team.root / "a.txt").unlink()
    team.git("checkout", "a.txt")

    def work():
        team.write({"a.txt": lines(l1="mine").encode().replace(b"\n", b"\r\n")})
        team.commit()

    team.seal(work)
    assert matches(in_ci(team)) == ["exact"]


def test_files_that_were_dirty_are_uncovered_only_once_they_are_committed(team):
    team.write({"b.txt": "mine\n", "notes.txt": ""})
    team.seal({"a.txt": lines(l1="mine")}, commit=False)
    team.git("add", "a.txt", ".modegate")
    team.git("commit", "-qm", "Work")
    assert matches(in_ci(team)) == ["exact"]
    team.commit()
    report = in_ci(team)
    assert uncovered(report) == ["b.txt", "notes.txt"] and "before run" in report.reasons["b.txt"]


def test_a_seal_of_an_earlier_version_is_read_against_its_base_commit(team):
    def earlier(predicate):
        del predicate["patch"], predicate["time"]

    for text in ("one", "two", "three"):
        resign(team, team.seal({"a.txt": lines(l1=text)}), earlier)
    team.teammate.push({"a.txt": lines(l9="theirs")})
    team.merge()
    assert matches(in_ci(team)) == ["rebased"] * 3
    assert "`git fetch origin " in squashed(team).problems[0]


def test_g6_a_branch_brings_neither_its_own_key_nor_its_own_rules(team, tmp_path):
    team.write({".modegate/signers/new.pub": signing.public_key(str(tmp_path / "new"))})
    team.commit()
    resign(team, team.seal({"c.txt": ""}), dict, tmp_path / "new")
    report = in_ci(team)
    assert "c.txt" in uncovered(report) and "not one of the trusted keys" in report.problems[0]
    team.git("reset", "-q", "--hard", "main")
    team.define(workflows={"quick": {"steps": {"work": {}}}})
    team.seal({"c.txt": ""})
    report = in_ci(team)
    assert "c.txt" in uncovered(report) and "differ in workflow quick" in report.problems[0]


def test_a_key_that_main_dropped_no_longer_counts(team, tmp_path):
    team.seal({"c.txt": ""})
    team.teammate.push({".modegate/signers/me.pub": "damaged"})
    report = in_ci(team)
    assert uncovered(report) == ["c.txt"] and "me.pub" in report.notes[0]
    team.teammate.push({".modegate/signers/me.pub": None})
    assert in_ci(team).ok  # this machine's, as there is no other


def test_rules_in_a_bundle_or_behind_a_link_are_the_bases_too(team, tmp_path):
    (tmp_path / "outside/modes").mkdir(parents=True)
    for old, new in (("modes/work.md", "../outside/modes"), ("workflows/quick.yaml", "shared")):
        os.makedirs(team.root / new, exist_ok=True)
        shutil.move(team.root / ".modegate" / old, team.root / new)
    (team.root / "rules").mkdir()
    (team.root / "rules/workflows").symlink_to("../shared")
    team.define(config={"bundles": {"inner": "rules", "outer": "../outside"}})
    team.git("push", "-q", "origin", "HEAD:main")
    team.seal({"c.txt": ""})
    assert matches(in_ci(team, require=["quick"])) == ["exact"]
    team.write({"shared/quick.yaml": "name: quick\nsteps: {work: {}}\n"})
    team.seal({"d.txt": ""})
    assert "d.txt" in uncovered(in_ci(team))


@pytest.mark.parametrize("what", ["--range", "--seal", "--file"])
def test_every_key_and_every_workflow_that_is_given_counts(team, tmp_path, what):
    team.git("rm", "-q", ".modegate/signers/me.pub")
    team.commit()
    run = team.seal({"c.txt": ""})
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


def test_a_waiver_counts_only_if_it_is_allowed(team):
    team.start("quick")
    team.write({"broken": ""})
    team.waive("check", "The server is down")
    ok(team.agent.mode("clear"))
    team.commit()
    assert "--allow-waivers" in in_ci(team).problems[0]
    ran = cli("verify", "--range", "main..", "--allow-waivers", "--rerun")
    assert ran.code == 0 and "The server is down" in ran.out


def test_nothing_else_may_hide_among_the_seals(team):
    run = team.seal({"c.txt": ""})
    envelope = json.loads((team.root / f".modegate/seals/{run}.json").read_text())
    envelope["signatures"][0]["sig"] = "AAAA"
    team.write({".modegate/seals/data.json": "{}", ".modegate/seals/x.json": json.dumps(envelope)})
    team.commit()
    report = in_ci(team)
    assert uncovered(report) == [".modegate/seals/data.json"]
    assert report.problems[0].startswith(".modegate/seals/x.json does not count")


def test_a_seal_that_was_not_committed_is_pointed_out(team):
    run = team.seal({"b.txt": "mine\n"}, commit=False)
    team.git("commit", "-qam", "Work")
    assert f"Commit .modegate/seals/{run}.json" in cli("verify", "--range", "main..").out


def test_a_shallow_clone_is_told_what_to_fetch_and_a_partial_one_will_do(team):
    team.seal({"a.txt": lines(l1="mine")})
    team.teammate.push({"a.txt": lines(l9="theirs")})
    team.rebase()
    team.publish()
    for options in ([], ["--no-single-branch"]):
        ci = team.remote.clone("--depth=1", "--branch=work", *options)
        with pytest.raises(BadInput, match="shallow") as refusal:
            verify_range(ci.root, "origin/main", "HEAD")
        ci.git(*str(refusal.value).split("`")[1].replace("'", "").split()[1:])
        assert verify_range(ci.root, "origin/main", "HEAD", allow_rebase=True).ok
    report = in_ci(team, "--depth=2", "--no-single-branch")
    assert report.ok or "--unshallow" in report.problems[0]
    git(team.remote.path, "config", "uploadpack.allowFilter", "true")
    assert matches(in_ci(team, "--filter=blob:none")) == ["rebased"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--range", "main"], "Write BASE..HEAD"),
        (["--range", ""], "Write BASE..HEAD"),
        (["--range", "--all..HEAD"], "'--all' is not a commit"),
        (["--range", "main..", "--require", "quack"], "quick"),
        (["--range", "main..", "--key", "."], "has no public key"),
        (["--range", "main..", "--key", "a.txt"], "a.txt is not a public key"),
        (["--range", "main..", "--commit", "HEAD"], "goes with --seal"),
        (["--range", "main..", "--seal", "a.txt"], "one thing at a time"),
        (["--allow-rebase"], "goes with --range"),
    ],
)
def test_unusable_input_names_the_cause(team, arguments, said):
    ran = cli("verify", *arguments)
    assert ran.code == 2 and said in ran.err
