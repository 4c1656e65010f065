"""One contract, met by this machine's SQLite and by a team's PostgreSQL."""

import pytest

from orchestrator.audit.reading.stores import open_records
from orchestrator.engine.run.members import person
from orchestrator.journal.filters import Filter
from tests.audit import runs
from tests.support.project import cli, ok

pytestmark = pytest.mark.slow


class Store:
    def __init__(self, url):
        self.url = url

    def fill(self):
        if self.url:
            shipped = cli("sync", "--to", self.url)
            assert shipped.code == 0, shipped.err

    def cli(self, *arguments):
        return cli(*arguments, *(["--store", self.url] if self.url else []))

    def ids(self, *filters):
        return [run["id"] for run in self.cli("runs", *filters, "--json").json]


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.service)])
def store(request):
    return Store(request.getfixturevalue("team") if request.param == "postgresql" else None)


@pytest.fixture
def made(quick, store):
    """Newest first."""
    ids = [
        runs.finished(quick, "Ship 100% of \u00c9t\u00e9 STRASSE"),
        runs.waived(quick),
        runs.waiting(quick),
    ]
    store.fill()
    return ids[::-1]


def test_an_empty_store_has_no_runs(quick, store):
    assert store.ids() == []
    assert store.cli("runs", "--figures", "--json").json["runs"] == 0
    assert store.cli("show").code == store.cli("verify", "abc").code == 2


def test_runs_are_listed_newest_first_with_what_to_notice(made, store):
    listed = store.cli("runs", "--json").json
    assert [(r["id"], r["state"], r["step"], r["denials"], r["waivers"]) for r in listed] == [
        (made[0], "waiting", "think", 1, 0),
        (made[1], "aborted", "build", 1, 1),
        (made[2], "finished", "judge", 1, 0),
    ]
    assert "newest 2 of 3" in store.cli("runs", "--limit", 2).out
    with open_records(store.url) as records:
        assert [run.id for run in records.runs(Filter(), 1, 1)] == [made[1]]
        assert records.workflows() == ["quick"]


def test_each_filter_selects(made, store):
    waiting, aborted, finished = made
    started = {run["id"]: run["started"] for run in store.cli("runs", "--json").json}
    for filters, expected in [
        (["--state", "aborted"], [aborted]),
        (["--has-waivers"], [aborted]),
        (["--actor", "reviewer"], [finished]),
        (["--actor", person(), "--state", "waiting"], [waiting]),
        (["--actor", "x' OR 1=1 --"], []),
        (["--workflow", "quick", "--project", "."], made),
        (["--workflow", "feature"], []),
        (["--project", "the project"], made),
        (["--project", "project"], []),
        (["--project", " The  PROJECT "], made),
        (["--search", "SHIP"], [finished]),
        (["--search", " e\u0301T\u00c9  stra\u00dfe"], [finished]),
        (["--search", "%"], [finished]),
        (["--search", "_?"], []),
        (["--since", started[aborted]], [waiting, aborted]),
        (["--until", started[aborted]], [finished]),
        (["--since", "1h", "--until", started[waiting][:10]], made),
        (["--until", "2001-01-01"], []),
    ]:
        assert store.ids(*filters) == expected, filters
    for bad in (["--since", "soon"], ["--state", "done"], ["--search", "\udcff"]):
        assert store.cli("runs", *bad).code == 2


def test_a_run_reads_back_exactly_and_verifies(made, store, quick):
    for run in made:
        assert store.cli("export", run[:8]).out == cli("export", run).out
        assert store.cli("verify", run, "--json").json["events"] == len(quick.events(run=run))
        assert store.cli("verify", run).code == 0
    assert store.cli("show", "--json").json["run"] == made[0]


def test_figures_sum_the_runs_up(made, store):
    figures = store.cli("runs", "--figures", "--json").json
    assert figures["states"] == {"waiting": 1, "aborted": 1, "finished": 1}
    assert figures["gates"] == [{"gate": "adds", "failures": 2, "checks": 4}]
    assert figures["rules"] == [{"mode": "think", "rule": "default_action: block", "denials": 3}]
    assert figures["reworks"] == [{"from": "judge", "to": "build", "reworks": 1}]
    assert figures["waivers"] == [{"gate": "adds", "waivers": 1}]
    assert [(wait["for"], wait["waits"]) for wait in figures["waits"]] == [("Approve the plan", 3)]
    assert "adds  1         1" in store.cli("runs", "--figures", "--has-waivers").out


def test_any_text_survives(quick, store):
    odd = "é \U0001f600 \" \\ \t \x7f %s ? ' \0"
    run = quick.start("quick", odd)
    quick.session(odd[:-1]).decide("read_file", {"file_path": "caf\udce9"})
    store.fill()
    assert store.cli("export", run).out == cli("export", run).out
    assert store.cli("verify", run).code == 0
    assert store.ids("--actor", odd[:-1].replace("%", "%25")) == [run]


def test_a_reader_keeps_its_view_and_the_next_one_sees_more(quick, store):
    run = runs.waiting(quick)
    store.fill()
    with open_records(store.url) as records:
        listed, stamp = records.find(run), records.stamp()
        quick.approve()
        ok(quick.agent.mode("set", name="build"))
        store.fill()
        assert len(list(records.events(run))) == listed.seq
    with open_records(store.url) as records:
        assert (records.find(run).step, records.stamp() != stamp) == ("build", True)
