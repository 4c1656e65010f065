import pytest

from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.support.project import cli


def test_a_key_counts_once_the_target_has_it(branch, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "second machine"))
    ran = cli("trust")
    (file,) = set((branch.root / ".modegate/signers").iterdir()) - {
        branch.root / ".modegate/signers/me.pub"
    }
    assert file.read_text() == signing.public_key(state_home()) and file.name in ran.out
    assert "to\ntrust the key is to trust this account" in ran.out
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert "already in" in cli("trust", "--name", "again").out
    branch.commit()
    cli("start", "quick")
    branch.write({"c.txt": ""})
    assert cli("tool", '{"operation": "clear"}', "--session", "agent").code == 0
    branch.commit()
    assert "not one of the trusted keys" in cli("verify", "--range", "main..").out
    branch.git("branch", "-f", "main", "HEAD~")
    assert cli("verify", "--range", "main..").code == 0


@pytest.mark.parametrize(("name", "said"), [("me", "another key"), ("../up", "cannot name")])
def test_a_name_cannot_replace_a_key_or_leave_the_folder(branch, tmp_path, monkeypatch, name, said):
    monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "second machine"))
    ran = cli("trust", "--name", name)
    assert ran.code == 2 and said in ran.err and not branch.git("status", "--porcelain")


def test_g6_an_agent_cannot_add_a_signer(branch, monkeypatch):
    branch.start("quick")
    assert branch.agent.decide("write_file", {"file_path": "c.txt"}).verdict == "allow"
    assert (
        branch.agent.decide("write_file", {"file_path": ".modegate/signers/x.pub"}).verdict
        == "deny"
    )
    for command in (
        "modegate trust",
        "python -m orchestrator trust --name x",
        """python -c 'import subprocess; subprocess.run(["modegate", "trust"])'""",
        "cp b.txt .modegate/signers/x.pub",
        "cd .modegate/signers && tee x.pub < ../../b.txt",
    ):
        assert branch.agent.decide("bash", {"command": command}).verdict == "deny", command
    monkeypatch.setenv("MODEGATE_SESSION", "agent")
    assert "This is for people" in cli("trust").err
