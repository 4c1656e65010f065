"""Each type of event is in a stored record, which still verifies and reads."""

import tarfile
from pathlib import Path

import pytest

from orchestrator.audit.reading.overview import state_of
from orchestrator.audit.verifying.export_file import read_events
from orchestrator.journal.typed import CLASSES
from tests.support.project import cli
from tests.support.released import unpack

STORED = Path(__file__).parent
OUTCOMES = {"failed-command": "aborted", "out-of-reworks": "failed"}


@pytest.fixture
def records(tmp_path):
    with tarfile.open(STORED / "release-0.2.0/records.tar.xz") as archive:
        for member in archive:
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return sorted(tmp_path.glob("*.jsonl"))


def test_the_records_verify_and_end_as_they_did(records):
    assert len(records) == 11
    for file in records:
        ran = cli("verify", "--file", file)
        assert ran.code == 0, (file.name, ran)
        assert state_of(read_events(file)).outcome == OUTCOMES.get(file.stem, "finished")


def test_every_type_of_event_is_in_some_stored_record(records, tmp_path):
    earlier = unpack("closed", tmp_path / "0.1.0") / "exports"
    files = [*records, *earlier.iterdir(), *STORED.glob("*/*.jsonl")]
    assert {event.type for file in files for event in read_events(file)} == set(CLASSES)


def test_a_run_that_its_first_prompt_named_keeps_that_name():
    file = STORED / "first-prompt-1/run.jsonl"
    assert cli("verify", "--file", file).code == 0
    assert state_of(read_events(file)).title == "Reword the first line"
