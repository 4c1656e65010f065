"""The files that say who is governed, even with no journal (G7, G9)."""

from pathlib import Path

import pytest

from orchestrator.engine.run import markers
from orchestrator.journal.home import journal_path


@pytest.fixture
def home(tmp_path):
    return str(tmp_path / "state")


def test_a_marker_governs_its_session_or_all_that_is_below_its_folder(home, tmp_path):
    (tmp_path / "work" / "sub").mkdir(parents=True)
    markers.mark(home, "r1", str(tmp_path / "work"))
    markers.mark(home, "r2", "session")
    assert markers.marked_runs(home, None, [str(tmp_path / "work" / "sub")]) == ["r1"]
    assert markers.marked_runs(home, "session", [str(tmp_path)]) == ["r2"]
    assert not markers.may_be_governed(home, "other", [str(tmp_path)])
    assert markers.all_marked(home) == {"r1": [str(tmp_path / "work")], "r2": ["session"]}


def test_g9_a_session_whose_checksum_collides_is_not_governed(home):
    markers.mark(home, "r1", "plumless")
    assert markers.marked_runs(home, "buckeroo", []) == []


def test_g7_an_emptied_marker_still_governs_its_own_session_and_no_other(home):
    markers.mark(home, "r1", "session")
    [file] = Path(markers.marker_folder(home)).iterdir()
    file.write_text("")
    assert markers.marked_runs(home, "session", []) == ["r1"]
    assert markers.marked_runs(home, "other", []) == []


def test_g7_without_markers_only_a_journal_can_govern(home):
    assert not markers.may_be_governed(home, "session", [])
    assert markers.all_marked(home) == {}
    Path(home).mkdir()
    Path(journal_path(home)).touch()
    assert markers.may_be_governed(home, "session", [])


def test_g9_a_state_folder_that_is_a_file_governs_nobody(home):
    Path(home).touch()
    assert not markers.may_be_governed(home, "session", [])


def test_g7_markers_that_cannot_be_listed_may_govern_anybody(home):
    Path(home).mkdir()
    Path(markers.marker_folder(home)).symlink_to(markers.marker_folder(home))
    assert markers.may_be_governed(home, "session", [])


@pytest.mark.parametrize("let_go", [markers.unmark, markers.release])
def test_letting_go_of_one_run_leaves_the_others_governed(home, let_go):
    for run, key in [("r1", "one"), ("r1", "two"), ("r2", "three")]:
        markers.mark(home, run, key)
    let_go(home, "r1")
    assert markers.all_marked(home) == {"r2": ["three"]}
    assert markers.is_released(home, "r1") is (let_go is markers.release)
