from pathlib import Path

import pytest

from orchestrator.journal.home import state_home
from tests.audit import runs
from tests.support.project import cli


def listed():
    return [run["id"] for run in cli("runs", "--json").json]


def test_closed_runs_become_files_that_verify(quick, tmp_path):
    closed, still_open = runs.finished(quick), runs.waiting(quick)
    record, folder = cli("export", closed).out, tmp_path / "old runs"
    assert cli("archive", "--to", folder, "--before", "90d", "--json").json["archived"] == {}
    file = cli("archive", "--to", folder, "--before", "2999-01-01", "--json").json["archived"][
        closed
    ]
    assert Path(file).read_text() == record
    assert cli("verify", "--file", file).code == 0
    assert (listed(), quick.events(run=closed)) == ([still_open], [])
    assert "still waiting" in cli("archive", still_open, "--to", folder).err
    assert cli("archive", "--to", folder).code == 2


def test_a_driven_run_s_logs_go_with_it_and_its_options_do_not(quick, tmp_path):
    run = runs.waived(quick)
    logs = Path(state_home(), "runs", run)
    logs.mkdir(parents=True)
    (logs / "build-1.log").write_text("Done")
    (logs / "options.json").write_text("{}")
    cli("archive", run, "--to", tmp_path)
    assert [path.name for path in (tmp_path / f"{run}.logs").iterdir()] == ["build-1.log"]
    assert not logs.exists()


def test_nothing_is_removed_unless_its_file_holds_it(quick, tmp_path):
    run = runs.waived(quick)
    file = tmp_path / f"{run}.jsonl"
    file.write_text("Mine")
    assert "Move it away" in cli("archive", run, "--to", tmp_path).err
    assert cli("archive", run, "--to", file).code == 2
    assert (file.read_text(), listed()) == ("Mine", [run])
    cli("export", "--output", file)  # as an interrupted archive leaves it
    assert (cli("archive", run, "--to", tmp_path).code, listed()) == (0, [])


def test_g8_a_changed_run_stays_as_evidence(quick, tmp_path):
    run = runs.waived(quick)
    runs.tamper("DELETE FROM events WHERE type = 'gate.waived'")
    result = cli("archive", run, "--to", tmp_path)
    assert (result.code, "is missing" in result.err, listed()) == (1, True, [run])


@pytest.mark.parametrize("command", ["serve", "sync --to x", "archive --to x --before 1d"])
def test_g5_a_governed_agent_cannot_serve_sync_or_archive(quick, monkeypatch, command):
    runs.held(quick)
    assert quick.agent.decide("bash", {"command": f"modegate {command}"}).rule == "people-only"
    monkeypatch.setenv("MODEGATE_SESSION", "agent")
    result = cli(*command.split())
    assert (result.code, result.out, "This is for people" in result.err) == (1, "", True)
