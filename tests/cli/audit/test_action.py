"""action.yml, the pre-push hook and the jobs of docs/seals.md, in real clones."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from orchestrator.cli.audit import action
from tests.gates.examples import DOCS
from tests.support.gates import git
from tests.support.tools import TOOLS, need

ROOT = DOCS.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
GITHUB, GITLAB, *_ = re.findall(r"```yaml\n(.*?)```", (DOCS / "seals.md").read_text(), re.S)
TARGET = "release/$(touch${IFS}ran)`touch${IFS}ran`"
ODD_FILE = "a, b: 100%\n::error::@octocat <img src=x> `[x](y)` \\| |.txt"


class Job:
    """The checkout and the environment that a runner gives to a pull request's job."""

    def __init__(self, branch, folder):
        branch.git("push", "-qf", "origin", "HEAD", f"main:refs/heads/{TARGET}")
        self.clone, self.folder = branch.remote.clone(), folder
        self.head = branch.git("rev-parse", "HEAD")
        self.clone.git("checkout", "-q", "--detach", self.head)
        pull = {"title": "$(touch ran)", "base": {"ref": TARGET}, "head": {"sha": self.head}}
        self.event({"pull_request": pull})
        (folder / "summary").write_text("")
        self.env = {
            **os.environ,
            "MODEGATE_HOME": str(folder / "no state"),
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_EVENT_PATH": str(folder / "event"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            "RUNNER_TEMP": str(folder),
        }

    def event(self, event):
        (self.folder / "event").write_text(json.dumps(event))

    def run(self, **given):
        """The action's steps, as far as the first that fails."""
        inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | given
        for step in ACTION["runs"]["steps"]:
            if "if" in step and inputs[re.fullmatch(r"inputs\.(\w+) == ''", step["if"])[1]]:
                continue
            env = {
                name: inputs[re.fullmatch(r"\$\{\{ inputs\.([\w-]+) }}", value)[1]]
                for name, value in step.get("env", {}).items()
            }
            if (done := self.shell(step["run"], env)).returncode:
                break
        return done

    def shell(self, script, env):
        assert "${{" not in script
        argv, env = ["bash", "-eo", "pipefail", "-c", script], self.env | env
        done = subprocess.run(argv, cwd=self.clone.root, env=env, capture_output=True, text=True)
        assert not (self.clone.root / "ran").exists() and not (self.folder / "no state").exists()
        return done

    @property
    def summary(self):
        return MarkdownIt().enable("table").render((self.folder / "summary").read_text())


def test_the_action_is_green_for_a_sealed_branch_and_names_an_unsealed_file(branch, tmp_path):
    # The branch has a package of Modegate's name, which the action must not import.
    run = branch.seal({"orchestrator/__init__.py": "open('ran', 'w')"})
    job = Job(branch, tmp_path)
    done = job.run(python=sys.executable, require="feature quick", rerun="true")
    assert (done.returncode, done.stderr) == (0, "") and "::error" not in done.stdout
    assert all(text in job.summary for text in ("is verified", run, "exact", "gate check passed"))

    branch.write({"b.txt": "by hand\n", ODD_FILE: ""})
    branch.commit()
    job = Job(branch, tmp_path)
    done = job.run(python=sys.executable)
    assert done.returncode == 1
    assert "::error title=Modegate,file=b.txt::No seal covers b.txt." in done.stdout
    assert ",file=a%2C b%3A 100%25%0A%3A%3Aerror%3A%3A@octocat" in done.stdout
    assert all(re.match(r"::\w+ title=Modegate", line) for line in done.stdout.splitlines())
    assert "<td><code>b.txt</code></td>" in job.summary and "|.txt</code></td>" in job.summary
    assert not re.search(r"<img|<a |@octocat(?![^<]*</code>)", job.summary)


def test_each_event_is_judged_from_the_target(branch, tmp_path, monkeypatch, capsys):
    start = branch.git("rev-parse", "HEAD")
    branch.write({"b.txt": "by hand\n"})
    branch.commit()
    branch.seal({"c.txt": ""})
    job = Job(branch, tmp_path)
    monkeypatch.chdir(job.clone.root)
    job.clone.git("tag", "origin/main")
    push = {"repository": {"default_branch": "main"}, "before": branch.git("rev-parse", "HEAD~")}
    for event, code in [
        ({**push, "ref": "refs/heads/main"}, 0),
        ({**push, "ref": "refs/heads/work"}, 1),
        ({**push, "ref": "refs/heads/main", "before": "0" * 40}, 1),
        ({"merge_group": {"base_sha": start}}, 1),
        ({}, 1),
    ]:
        job.event(event)
        assert action.main(job.env) == code, event
    assert action.main(job.env | {"INPUT_RERUN": "yes"}) == 2
    assert "::error title=Modegate::The input rerun is 'yes'." in capsys.readouterr().out


def test_the_gitlab_job_is_green_and_then_red(branch, tmp_path):
    def run():
        env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": TARGET,
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
        }
        return Job(branch, tmp_path).shell(
            "\n".join(yaml.safe_load(GITLAB)["seals"]["script"]), env
        )

    branch.seal({"c.txt": ""})
    assert "is verified" in run().stdout
    branch.write({"c.txt": "by hand\n"})
    branch.commit()
    assert (done := run()).returncode == 1 and "c.txt" in done.stdout


@pytest.mark.service
def test_pre_commit_stops_the_push_of_an_unsealed_edit(branch, monkeypatch):
    path = (Path(sys.executable).parent, os.environ["PATH"], TOOLS / "forge/bin")
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, path)))
    need(monkeypatch, "pre-commit")
    subprocess.run(["pre-commit", "validate-manifest", ROOT / ".pre-commit-hooks.yaml"], check=True)
    hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[-1]
    local = {"repo": "local", "hooks": [hook | {"language": "system"}]}  # it is installed already
    branch.teammate.push({".pre-commit-config.yaml": yaml.safe_dump({"repos": [local]})})
    branch.rebase()
    subprocess.run(["pre-commit", "install", "--hook-type", "pre-push"], check=True)
    branch.seal({"c.txt": ""})
    branch.publish()
    branch.teammate.push({"b.txt": "theirs\n"})
    branch.rebase()
    branch.publish()
    branch.write({"c.txt": "by hand\n"})
    branch.commit()
    branch.git("switch", "-q", "--detach", "HEAD~")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        branch.git("push", "origin", "work")
    assert "No seal covers 1 file: c.txt" in refusal.value.stdout + refusal.value.stderr


@pytest.mark.service
def test_the_action_installs_itself(branch, tmp_path, monkeypatch):
    branch.seal({"pip.py": "open('ran', 'w')", "venv.py": "open('ran', 'w')"})
    job = Job(branch, tmp_path)
    git(tmp_path, "clone", "-q", str(ROOT), "action")
    job.env["GITHUB_ACTION_PATH"] = str(tmp_path / "action")
    done = job.run(require="quick")
    assert done.returncode == 0 and "is verified" in done.stdout, done.stderr


@pytest.mark.service
def test_actionlint_passes_the_action_its_steps_and_the_documented_job(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{TOOLS / 'forge/bin'}")
    need(monkeypatch, "actionlint", "shellcheck")
    git(tmp_path, "init", "-q")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (folder := tmp_path / ".github/workflows").mkdir(parents=True)
    # Of an action, actionlint reads only the metadata. So its steps are also given as a workflow's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}})
    texts = {"steps.yml": steps, "documented.yml": GITHUB.replace("OWNER/modegate@COMMIT", "./")}

    def lint(old="", new=""):
        for name, text in texts.items():
            (folder / name).write_text(text.replace(old, new))
        return subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)

    assert ((done := lint()).returncode, done.stdout) == (0, "")
    assert lint("allow-rebase: true", "rebase: true").returncode == 1
    assert lint("inputs.rerun", "inputs.again").returncode == 1
