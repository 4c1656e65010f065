"""What the docs say of gates: the examples run, and the table of kinds is the code's."""

import re
import sys
import tomllib

import pytest

from orchestrator.definitions.artifacts import Plan, Verdict
from orchestrator.gates import registry
from tests.gates.examples import DOCS, example
from tests.support.project import cli, code_of, ok


def test_the_table_has_every_kind_and_its_options():
    rows = re.findall(r"^\| \[`(\w+)`\].*?\|.*?\|(.*?)\|", (DOCS / "gates.md").read_text(), re.M)
    listed = {kind: set(re.findall(r"\w+", options)) for kind, options in rows}
    models = registry.kinds()
    assert listed == {
        kind: set(models[kind].options_model.model_fields) for kind in registry.BUILT_IN
    }


@pytest.fixture
def size_gate(tmp_path, monkeypatch):
    """The page's package, laid out as pip installs it."""
    [(group, points)] = tomllib.loads(example("python-api.md", "toml"))["project"][
        "entry-points"
    ].items()
    info = tmp_path / "site/size_gate-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: size-gate\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nsize = {points['size']}\n")
    (info.parent / "size_gate.py").write_text(example("python-api.md", "python"))
    monkeypatch.syspath_prepend(info.parent)
    registry._added.cache_clear()
    yield
    registry._added.cache_clear()
    sys.modules.pop("size_gate", None)


def test_the_added_kind_holds_a_run(project, size_gate):
    workflow = example("python-api.md", "yaml")
    project.write({".modegate/workflows/small.yaml": workflow.replace("50", "many")})
    checked = cli("check")
    assert checked.code and "most" in checked.out + checked.err
    project.write({".modegate/workflows/small.yaml": workflow})
    project.start("small", "Notes")
    project.edit({"notes.md": "A line\n" * 51})
    result = project.agent.mode("clear")
    assert code_of(result) == "verification_failed"
    assert "51 lines added; the limit is 50" in result.error["message"]
    project.edit({"notes.md": "A line\n" * 50})
    ok(project.agent.mode("clear"))


def test_the_artifacts_fit_their_schemas():
    plan, verdict = re.findall(r"```json\n(.*?)```", (DOCS / "gates.md").read_text(), re.DOTALL)
    assert Plan.model_validate_json(plan).files == ["src/export.py", "tests/test_export.py"]
    assert Verdict.model_validate_json(verdict).findings[0].line == 3
