import pytest

from orchestrator.worktree.mentions import newly_named
from tests.support.gates import Repo

BASE = {
    ".gitignore": "rates.csv\n",
    "README.md": "See rates.csv\n",
    "app.py": "from _version import utils\n",
    "old.py": "import schema_pb2\n",
}


@pytest.mark.parametrize(
    ("edits", "path", "named"),
    [
        ({"new.py": 'open(HERE / "rates.csv")'}, "var/rates.csv", True),
        ({"new.py": "from lib.utils import a"}, "lib/utils.py", True),
        ({"new.py": "from lib import utils"}, "lib/utils.py", True),
        ({"new.ts": 'import a from "./vendored"'}, "vendored/index.js", True),
        ({"new.py": 'load(".env")'}, ".env", True),
        ({"new.py": 'open("prix é.csv")'}, "prix é.csv", True),
        ({"new.js": "process.env.HOME"}, ".env", False),
        ({"new.py": 'open("old_rates.csv")'}, "rates.csv", False),
        ({"new.py": "import _version"}, "_version.py", False),
        ({"old.py": "import schema_pb2 as schema\n"}, "schema_pb2.py", False),
        ({"NEWS.md": "notes.txt", ".gitignore": "notes.txt\n"}, "notes.txt", False),
    ],
)
def test_a_file_is_newly_named_if_the_changes_code_names_it_and_the_bases_does_not(
    tmp_path, edits, path, named
):
    repo = Repo(tmp_path, BASE)
    repo.write(edits)
    found = newly_named(repo.worktree, repo.base_tree, repo.worktree.fingerprint(), [path])
    assert found == ({path} if named else set())
