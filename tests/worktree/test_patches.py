import pytest

from orchestrator.worktree.git import Git
from orchestrator.worktree.patches import replay
from tests.support.gates import git

LINES = [f"line {number}\n" for number in range(12)]


def text(**edits):
    return "".join(edits.get(f"l{number}", line) for number, line in enumerate(LINES))


@pytest.fixture
def replayed(tmp_path):
    """Replays files given as text, and returns the result as text with the conflicts."""
    git(tmp_path, "init", "-q")
    repository = Git(tmp_path)

    def entries(files):
        store = ("hash-object", "-w", "--stdin")
        return {
            path.removeprefix("+x "): f"100{755 if path.startswith('+x ') else 644} "
            + repository(*store, stdin=content.encode()).decode().strip()
            for path, content in files.items()
        }

    def run(*sides):
        result = replay(repository, *map(entries, sides))
        files = {
            ("+x " if entry.startswith("100755") else "") + path: (
                result.merged.get(entry[7:]) or repository.blobs([entry[7:]])[0]
            ).decode()
            for path, entry in result.entries.items()
        }
        return files, result.conflicts

    return run


def test_edits_to_different_lines_of_a_file_are_merged(replayed):
    sides = {"a": text()}, {"a": text(l1="mine\n")}, {"a": text(l9="theirs\n"), "b": "new"}
    assert replayed(*sides) == ({"a": text(l1="mine\n", l9="theirs\n"), "b": "new"}, [])


def test_a_new_mode_and_an_edit_are_merged(replayed):
    assert replayed({"a": "1"}, {"+x a": "1"}, {"a": "2"}) == ({"+x a": "2"}, [])


def test_an_edit_that_both_sides_made_is_no_conflict(replayed):
    assert replayed({"a": "1", "b": "1"}, {"a": "2"}, {"a": "2"}) == ({"a": "2"}, [])


@pytest.mark.parametrize(
    ("before", "after", "onto", "path"),
    [
        ({"a": text()}, {"a": text(l1="mine\n")}, {"a": text(l1="theirs\n")}, "a"),
        ({"a": "1"}, {}, {"a": "2"}, "a"),
        ({"a": "1"}, {"a": "2"}, {}, "a"),
        ({}, {"a": "1"}, {"a": "2"}, "a"),
        ({"a": "\0" + text()}, {"a": "\0" + text(l1="x\n")}, {"a": "\0" + text(l9="y\n")}, "a"),
        ({}, {"a": "1"}, {"a/b": "2"}, "a"),
        ({}, {"a/b": "1"}, {"a": "2"}, "a/b"),
    ],
)
def test_a_conflict_leaves_the_path_as_it_was(replayed, before, after, onto, path):
    assert replayed(before, after, onto) == (onto, [path])
