"""Coverage-guided fuzzing of the reader of patch text.

    pip install atheris
    python -m benchmarks.fuzz_patch -max_total_time=180

It stops at a crash, a hang, or text that hides a file which the patch goes on to change.
"""

import sys

import atheris

with atheris.instrument_imports(include=["orchestrator"]):
    from orchestrator.policy.patch import patch_paths

PIECES = (
    *("*** Begin Patch\n", "*** Add File: ", "*** Update File: ", "*** Move to: ", "--- ", "+++ "),
    *("diff --git ", "rename from ", "copy to ", "/dev/null", "\n", "\t", "a/", "\r\n", "b/", '"'),
    *("\\303", "\\000", "\\", "é", "\u2028", "\ud800"),
)
SECTIONS = {
    "one.py": "*** Delete File: one.py",
    "two 2.py": "--- a/two 2.py\t\n+++ /dev/null",
    "thrée.sh": 'diff --git "a/thr\\303\\251e.sh" "b/thr\\303\\251e.sh"\nnew mode 100755',
}


def check(data):
    text = "".join(PIECES[byte] if byte < len(PIECES) else chr(byte) for byte in data)
    paths = patch_paths(text)
    assert all(paths) and len(set(paths)) == len(paths)
    assert set(paths) <= set(patch_paths(text, strips=True))
    for path, section in SECTIONS.items():
        assert {path, *paths} == set(patch_paths(f"{text}\n{section}\n"))


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-timeout=10"], check)
    atheris.Fuzz()
