"""A page of runs costs the same in a store of ten times the size, counted in SQLite's own steps."""

import pytest

from benchmarks.audit_stores import fill, template_in
from orchestrator.audit.reading.overview import overview_of
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import LocalRecords
from tests.audit import runs

pytestmark = pytest.mark.slow
COMMON, RARE = (Filter(paths=frozenset([path])) for path in ("calc.py", "src/file0.py"))
CASES = {
    "the list": lambda records: records.runs(Filter(), 5),
    "a common path": lambda records: records.runs(COMMON, 5),
    "a rare path": lambda records: records.runs(RARE, 5),
    "a commit's neighbours": lambda records: records.around(COMMON, "9999", 5),
    "a run": lambda records: overview_of(records, records.runs(Filter(), 1)[0]).verification.ok,
}


def steps(home, ask):
    counted = []
    with LocalRecords(home) as records:
        assert records.is_indexed
        records.store._db.set_progress_handler(lambda: counted.append(1), 1)
        assert ask(records)
    return len(counted)


def test_lists_and_searches_do_not_grow_with_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.journal.records.COMMON", 20)
    place = tmp_path / "place"
    template = template_in(place)
    fill(place, template, 300, len(template))
    monkeypatch.setenv("MODEGATE_HOME", home := str(place / "home"))
    large = {name: steps(home, ask) for name, ask in CASES.items()}
    # The ten runs of the rare path stay.
    runs.tamper("DELETE FROM runs WHERE rowid % 30 NOT IN (0, 1, 2)")
    for name, ask in CASES.items():
        assert large[name] < 1.2 * steps(home, ask), name
