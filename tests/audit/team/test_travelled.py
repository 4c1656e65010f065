"""Copies of one run, on several machines, meet in the team's store."""

import pytest

from tests.support.machines import Machine, own_key
from tests.support.project import cli


@pytest.mark.service
def test_the_store_follows_the_copy_that_carries_on_and_refuses_a_second(branch, team, tmp_path):
    run, file = branch.start("quick", "Edit"), tmp_path / "run.pack"
    sync = ("sync", "--to", team, "--json")
    assert cli("pack", "--output", file).code == 0
    reader, worker = Machine(branch.remote), Machine(branch.remote)
    for machine in (reader, worker):
        assert machine.cli("unpack", file, "--key", own_key()).code == 0
    assert list(reader.cli(*sync).json["sent"]) == [run]
    assert worker.cli("run", "--resume", run, "--agent-command", "echo c > c.txt").code == 0
    assert list(worker.cli(*sync).json["sent"]) == [run]
    assert cli("verify", run, "--store", team, "--json").json["state"] == "finished"
    for left_behind in (cli, reader.cli):
        assert left_behind(*sync).json == {"sent": {}, "unchanged": 1, "refused": {}}

    branch.waive("check", "Gone on here too")
    assert "Two copies of it have both carried on" in cli(*sync).json["refused"][run]
