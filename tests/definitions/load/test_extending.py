"""`extends`, in workflows and modes."""

import pytest

from orchestrator.definitions.identity import workflow_digest
from tests.support.definitions import mode, workflow

W, REVIEW = "workflows/w.yaml", "modes/review.md"


def test_a_workflow_gives_only_its_differences(folder):
    steps = {
        "code": {"gates": [{"name": "types", "run": "mypy"}]},
        "review": None,
        "build": {"needs": ["review"], "run": "make"},
        "security": {"needs": ["build"]},
    }
    folder.write({W: workflow(steps, extends="feature", require=["types"])})
    assert folder.problems() == []
    spec = folder.catalog.for_workflow("w")["workflow"]
    assert spec["order"] == ["plan", "code", "review", "build", "security"]
    assert spec["require"] == ["approval", "tests", "verdict", "types"]
    assert spec["steps"]["security"]["needs"] == ["build"]


def test_its_own_name_means_the_next_file_in_the_search_order(folder):
    folder.write(
        {"workflows/feature.yaml": "extends: feature\nmax_rework: 1", W: "extends: feature"}
    )
    spec = folder.catalog.for_workflow("w")["workflow"]
    assert (spec["name"], spec["max_rework"], len(spec["steps"])) == ("w", 1, 4)


def test_a_gate_keeps_the_options_that_are_not_given_again(folder):
    def gated(**options):
        return {"code": {"gates": [{"name": "types", **options}]}}

    folder.write({"workflows/base.yaml": workflow(gated(run="mypy", timeout="1m"))})
    folder.write({W: workflow(gated(timeout="2m"), extends="base")})
    gates = folder.catalog.for_workflow("w")["workflow"]["steps"]["code"]["gates"]
    assert gates[-1]["options"] == {"run": "mypy", "timeout": "2m"}


def test_a_mode_adds_to_its_base_and_drops_nothing(folder):
    before = folder.mode("review")
    own = {"allowed_transitions": ["explore"], "verify": ["secrets"]}
    tools = {"block": ["delegate"], "safe": "git.write, web_fetch"}
    folder.write({REVIEW: mode("Mind the style.", extends="review", tools=tools, **own)})
    after = folder.mode("review")
    assert folder.problems() == []
    assert after["allowed_transitions"] == [*before["allowed_transitions"], "explore"]
    assert after["gates"][:-1] == before["gates"]
    assert after["body"] == f"{before['body']}\n\nMind the style."
    rules = {rule["name"]: rule for rule in after["rules"]}
    assert (rules["delegate"]["tier"], rules["git.write"]["tier"]) == ("block", "safe")
    assert rules["delegate"]["source"].startswith(".modegate/modes/review.md:")
    assert rules["shell.execute"] in before["rules"]


def test_a_mode_under_another_name_has_its_own_shortcut(folder):
    folder.write(
        {
            "modes/drafting.md": mode(shortcut="draft"),
            "modes/editing.md": mode("", extends="drafting"),
        }
    )
    assert folder.mode("editing")["shortcut"] == "editing"


def test_an_overlay_reaches_the_inherited_text(folder):
    overlay = "---\noverlay: {target: review}\n---\n<!-- add: Steps -->\nMore.\n"
    folder.write({REVIEW: mode("", extends="review"), "overlays/o.md": overlay})
    assert "More.\n\n## Done when" in folder.mode("review")["body"]


def test_a_problem_is_reported_in_the_file_that_has_it(folder):
    folder.write(
        {W: "extends: feature\nsteps:\n  review: {when: change.lines > 9}\n  plan: {agnt: x}"}
    )
    assert [(p.file, p.line, p.column) for p in folder.problems()] == [(f".modegate/{W}", 4, 10)]
    folder.write({W: "extends: feature\nsteps:\n  review: {when: change.lines > 9}"})
    [problem] = folder.problems()
    assert (problem.rule, problem.file) == (
        "missing-requirement",
        "built-in:workflows/feature.yaml",
    )


def test_g6_a_change_to_the_base_changes_the_digest(folder):
    def digest(limit):
        base = workflow({"explore": {}}, max_rework=limit)
        folder.write({"workflows/base.yaml": base, W: "extends: base"})
        return workflow_digest(folder.catalog.for_workflow("w"))

    assert digest(1) != digest(2)


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({W: "extends: w"}, "no other 'w'"),
        ({W: "extends: [feature]"}, "one name"),
        ({W: "extends: b", "workflows/b.yaml": "extends: w"}, "in turn"),
        ({W: "extends: b", "workflows/b.yaml": "[]"}, "no keys"),
        ({REVIEW: mode(extends="reviw")}, "no 'reviw'"),
    ],
)
def test_a_base_that_cannot_be_used_is_an_error(folder, files, says):
    messages = [p.message for p in folder.write(files).problems() if p.rule == "bad-extends"]
    assert messages
    assert all(says in message for message in messages)


def test_a_problem_that_an_extension_causes_in_its_base_names_the_extension(folder):
    reader = {"mode": "explore", "needs": "a", "prompt": "Read {{ steps.a.output }}"}
    files = {"workflows/base.yaml": workflow({"a": {"run": "date"}, "b": reader})}
    files["workflows/less.yaml"] = workflow({"a": {"when": False}}, extends="base")
    [problem] = folder.write(files).problems()
    assert problem.file == ".modegate/workflows/base.yaml"
    assert problem.message.startswith("in .modegate/workflows/less.yaml, which extends this file")
