import pytest

from orchestrator.policy.patch import patch_paths
from orchestrator.policy.patterns import matches, reaches_below


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("docs/**", "docs/a/b.md", True),
        ("docs/**", "docs2/a.md", False),
        ("docs", "docs/a/b.md", True),
        ("./docs/", "docs/a.md", True),
        ("src/*.py", "src/a.py", True),
        ("src/*.py", "src/deep/a.py", False),
        ("src/*", "src/deep/a.py", False),
        ("*.md", "docs/a.md", False),
        ("**/*.md", "a.md", True),
        ("**/*.md", "x/y/a.md", True),
        ("**/*.md", "a.md/run.sh", False),
        ("a/**/z", "a/z", True),
        ("src/*.{js,ts}", "src/a.ts", True),
        ("src/*.{js,ts}", "src/a.py", False),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("src/a.py", "src/a.pyc", False),
        ("src/a.py", "src", False),
        ("**/" * 200 + "b", "a/" * 200 + "c", False),
    ],
)
def test_matches(pattern, path, expected):
    assert matches(pattern, path) is expected


def test_a_folder_may_hold_a_match():
    assert reaches_below("src/gen/*.py", "src")
    assert not reaches_below("src/gen/*.py", "docs")


def test_every_path_of_a_patch_is_found():
    patch = (
        "*** Begin Patch\r\n*** Add File: a b.py\r\n+*** Add File: text\r\n"
        "  *** Update File: c.py\n*** Move to: d.py\n*** Delete File: e.py\n*** End Patch"
    )
    assert patch_paths(patch) == ["a b.py", "c.py", "d.py", "e.py"]
    diff = "--- a/x.py\t2020\n+++ b/y.py\n@@\n--- /dev/null\n+++ b/z.py\n"
    assert patch_paths(diff) == ["x.py", "y.py", "z.py"]
