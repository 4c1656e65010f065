"""`modegate demo`."""

import subprocess
import sys


def test_the_demo_runs_to_a_verified_record(tmp_path):
    command = [sys.executable, "-m", "orchestrator", "demo"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    for words in (
        "scripted",
        "plan mode does not allow",
        "test_discount",
        "cannot review",
        "erified",
    ):
        assert words in ran.stdout
