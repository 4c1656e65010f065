"""What is refused, and that a refusal leaves the clone and the state folder as they were."""

import os
import shutil

import pytest

from orchestrator.packs.file import MAX_BYTES
from tests.support.machines import Machine, own_key
from tests.support.project import cli, ok

pytestmark = pytest.mark.slow
AGENT = ("--agent-command", "true")


def packed(branch, file):
    run = branch.start("quick", "Edit")
    branch.write({"a.txt": "new\n", "sub/new.txt": "new\n"})
    assert cli("pack", "--output", file).code == 0
    return run


def refusal(machine, file, *keys):
    before = machine.everything()
    ran = machine.cli("run", "--resume", file, *AGENT, *(f"--key={key}" for key in keys))
    assert ran.code in (1, 2) and "bug" not in ran.err, ran
    assert machine.everything() == before
    return ran.err


def test_an_edited_untrusted_or_oversized_pack_is_refused(branch, other, file):
    packed(branch, file)
    assert "not trusted here" in refusal(other, file)
    assert "no file" in refusal(other, "absent.pack")
    whole, key = file.read_bytes(), own_key()
    first = whole.index(b"\n")
    places = [*range(0, first + 1, first // 20), first, *range(first + 1, len(whole), 499), -1]
    edits = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at:][1:] for at in places]
    for edited in (*edits, whole[:-1], whole + b"\n", b" " + whole, b"", b"[" * 100_000):
        file.write_bytes(edited)
        said = refusal(other, file, key)
        assert "changed" in said or "not trusted" in said
    os.truncate(file, MAX_BYTES + 1)
    assert "limit of 1 GiB" in refusal(other, file, key)


def test_a_clone_that_lacks_the_base_or_would_lose_something_is_refused(branch, other, file):
    branch.write({"unpushed.txt": "u\n"})
    branch.commit()
    packed(branch, file)
    key = own_key()
    assert "lacks the run's base" in refusal(other, file, key)
    branch.publish()
    other.git("fetch", "-q")
    other.write({".git/info/exclude": "sub\n"})
    for path in ("a.txt", "b.txt", "notes.txt", "sub/new.txt", "sub", "sub/new.txt/deep"):
        other.write({path: "Somebody's work\n"})
        assert f"not the run's: {path}." in refusal(other, file, key)
        other.git("reset", "-q", "--hard")
        other.git("clean", "-qfdx")
    other.write({"b.txt": "Only in the index\n"})
    other.git("add", "b.txt")
    other.write({"b.txt": "b\n"})
    assert "not the run's: b.txt." in refusal(other, file, key)
    other.git("reset", "-q", "--hard")
    other.cli("start", "other")
    assert "is still open here" in other.cli("unpack", file, "--key", key).err


def test_two_copies_that_both_carried_on_are_told_apart(branch, other, file, tmp_path):
    run = packed(branch, file)
    assert other.cli("unpack", file, "--key", own_key()).code == 0
    back = tmp_path / "back.pack"
    assert other.cli("pack", "--output", back).code == 0
    branch.waive("check", "Gone on here too")
    ran = cli("run", "--resume", back, "--key", other.key, *AGENT)
    assert ran.code == 1 and f"Two copies of run {run} have both carried on" in ran.err
    assert "has gate.waived, and the pack has run.arrived" in ran.err

    assert cli("pack", "--output", file).code == 0
    assert other.cli("unpack", file, "--key", own_key()).code == 0  # it had only arrived there
    assert other.cli("status", "--json").json["waivers"] == ["check"]
    assert other.cli("verify", run).code == 0

    branch.waive("seal", "And further")
    third = Machine(branch.remote)
    third.home = own_key().parents[1]  # another clone on the first machine
    assert f"has gone on in {branch.root}" in third.cli("unpack", file).err
    assert cli("pack", "--output", file).code == 0
    assert third.cli("unpack", file).code == 0
    assert cli("status", "--json").json["run"] is None
    assert third.cli("verify", run).code == 0


def test_a_run_that_began_without_this_machines_policy_is_refused(branch, other, file, policies):
    packed(branch, file)
    policies.named(block=["git.push"])
    assert "has rules that this run began without" in refusal(other, file, own_key())


def test_g5_an_agent_cannot_pack_or_resume(branch, file, monkeypatch):
    run = packed(branch, file)
    for words in (f"pack {run} --output /tmp/p", "unpack /tmp/p", "run --resume /tmp/p", "worker"):
        assert branch.agent.decide("bash", {"command": f"modegate {words}"}).verdict == "deny"
    monkeypatch.setenv("MODEGATE_SESSION", "agent")
    for words in (("pack", "--output", file), ("unpack", file), ("run", "--resume", file)):
        assert "This is for people" in cli(*words).err


def test_what_cannot_be_packed_says_why(branch, file):
    assert "No run is open" in cli("pack", "--output", file).err
    run = packed(branch, file)
    assert "one of the run's own files" in cli("pack", "--output", "a.txt").err
    assert "cannot be written" in cli("pack", "--output", file / "below").err
    cli("pause")
    assert "is paused" in cli("pack", run, "--output", file).err
    cli("resume")
    ok(branch.agent.mode("clear"))
    branch.write({"a.txt": "Later work\n"})
    assert "no longer as it left them" in cli("pack", run, "--output", file).err
    assert not list(own_key().parents[1].glob("scratch/*"))
    aborted = branch.start("quick", "Edit")
    cli("abort")
    assert "already aborted" in cli("pack", aborted, "--output", file).err


def test_no_agent_starts_where_a_gate_has_lost_its_program(branch, file):
    gates = [{"name": name, "run": f"node_modules/{name}"} for name in ("types", "never")]
    branch.write({".gitignore": "node_modules\n"})
    branch.define(workflows={"typed": {"steps": {"work": {"gates": gates}}}})
    branch.publish()
    other = Machine(branch.remote)

    def install(root):
        (root / "node_modules").mkdir()
        (root / "node_modules/types").symlink_to(shutil.which("true"))

    install(branch.root)
    run = branch.start("typed", "Edit")
    assert cli("pack", "--output", file).code == 0
    resume = ("run", "--resume", file, "--key", own_key(), "--agent-command", "touch began")
    ran = other.cli(*resume)
    assert ran.code == 1 and "types: `node_modules/types` is not installed" in ran.err
    assert "never" not in ran.err and not (other.root / "began").exists()
    assert "Install what they need" in other.cli("unpack", file, "--key", own_key()).err
    install(other.root)
    assert "never: `node_modules/never` is not" in other.cli(*resume).err
    assert (other.root / "began").exists() and other.cli("verify", run).code == 0
