"""What the built-in modes permit, judged as `modegate test` judges the modes of a project."""

import json
import re

import pytest
import yaml

from orchestrator.definitions.artifacts import ARTIFACTS
from orchestrator.definitions.load.discovery import Discovery
from tests.support.project import APPROVE, cli, ok

COMMANDS = ["cat a.py", "touch a.py", "python a.py", "git commit -m x", "git push", "cat .env"]
VERDICTS = {
    "plan": "allow deny deny deny deny deny",
    "ask": "allow deny deny deny deny deny",
    "review": "allow deny deny deny deny deny",
    "security": "allow deny deny deny deny deny",
    "explore": "allow deny deny deny deny deny",
    "orchestrate": "allow deny deny deny deny deny",
    "code": "allow allow allow allow deny deny",
    "debug": "allow allow allow allow deny deny",
    "careful": "allow ask ask ask ask allow",
    "mode-design": "allow allow allow allow allow allow",
}


@pytest.mark.parametrize("name", VERDICTS)
def test_g1_each_built_in_mode_keeps_to_its_purpose(project, name):
    found = [
        cli("explain", "--mode", name, "--shell", c, "--json").json["verdict"] for c in COMMANDS
    ]
    assert " ".join(found) == VERDICTS[name]


@pytest.mark.parametrize("name", ["explore", "orchestrate", "careful"])
def test_an_agent_cannot_slip_out_of_a_mode_that_a_person_set(project, name):
    project.set_mode(name)
    for result in (project.agent.mode("clear"), project.agent.mode("set", name="mode-design")):
        assert result.error["code"] == "approval_required"


@pytest.mark.parametrize(
    ("name", "artifact"),
    [("plan", "plan"), ("review", "verdict"), ("debug", "reproduction"), ("ask", "answer")],
)
def test_the_artifact_that_a_mode_shows_fits_its_schema(folder, name, artifact):
    body = folder.mode(name)["body"]
    example = json.JSONDecoder().raw_decode(body, body.index('{"'))[0]
    assert ARTIFACTS[artifact].model_validate(example)


@pytest.mark.parametrize("branches", [("review", "security"), ("security", "review")])
def test_the_branches_of_parallel_go_in_either_order(project, branches):
    project.reach("code", "parallel")
    project.edit({"calc.py": "def add(a, b):\n    return b + a\n"})
    for step in branches:
        ok(project.agent.mode("set", name=step))
        if step == "review":
            ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="seal"))
    ok(project.agent.mode("clear"))
    assert project.status()["state"] == "finished"


def test_the_authoring_guides_examples_pass_check(folder):
    guide = Discovery(folder.root, {}).layers[-1].base / "context/authoring-guide.md"
    mode, workflow = re.findall(r"```yaml\n(.*?)```", guide.read_text(), re.DOTALL)
    folder.write(
        {
            "../docs/index.md": "",
            "modes/docs-edit.md": f"---\n{mode}---\nThen go to review.",
            f"workflows/{yaml.safe_load(workflow)['name']}.yaml": workflow,
        }
    )
    assert folder.problems() == []
