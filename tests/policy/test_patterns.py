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
        ("**/**/a.py", "a.py", True),
        ("ab*", "ac", False),
        ("ab?", "ab", False),
        ("ab?", "abcd", False),
        ("a?{b", "ax{b", True),
        ("a?{b", "axb", False),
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


def test_g6_a_diff_cannot_hide_a_path():
    diff = (
        "--- a/x.py\n+++ b/x.py\n@@ -1 +1,2 @@\n *** Add File: decoy\n+x\n"
        "diff --git a/run me.sh b/run me.sh\nold mode 100644\nnew mode 100755\n"
        '--- /dev/null\n+++ "b/\\056mcp.json"\n'
        'diff --git a/old b/new\nrename from old\nrename to "caf\\303\\251"\n'
    )
    assert set(patch_paths(diff)) == {"decoy", "x.py", "run me.sh", ".mcp.json", "old", "café"}
    assert ".mcp.json" in patch_paths("--- old/.mcp.json\n+++ new/.mcp.json\n", strips=True)
