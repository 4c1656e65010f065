"""The CI recipe of docs/unattended.md: its shell steps, with a script in the host's place."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.driver import REQUEST_CHANGES, first_then, submit, writing
from tests.support.project import APPROVE, CHANGE, cli

PAGE = Path(__file__).parents[3] / "docs" / "unattended.md"
REPRODUCTION = {"hypothesis": "There is no double", "tests": ["test_calc.py::test_double"]}


def test_the_recipe_leaves_a_patch_a_seal_and_a_record_that_verify(stage, project, tmp_path):
    recipe = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)[-1])
    script = "".join(step["run"] for step in recipe["jobs"]["fix"]["steps"] if "name" in step)
    script = script.replace("--agent claude-code", f"--agent-command {shlex.quote(stage.command)}")
    failing = writing({"test_calc.py": CHANGE["test_calc.py"]})
    fix = f"{failing}; {submit('reproduction', REPRODUCTION)}; {writing(CHANGE)}"
    stage.cast(
        debug=first_then(fix, "echo '# Sums' >> calc.py"),
        review=first_then(submit("verdict", REQUEST_CHANGES), submit("verdict", APPROVE)),
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "RUNNER_TEMP": str(tmp_path), "TASK": "Fix $(it)"}
    done = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    out = tmp_path / "out"
    assert "Fix $(it)" in stage.prompt("debug")
    assert "+def double" in (out / "change.patch").read_text()
    assert cli("verify", "--file", out / "record.jsonl").code == 0
    project.commit()
    assert cli("verify", "--seal", out / f"{stage.id}.json").code == 0
