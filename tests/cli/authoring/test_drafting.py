"""`new`, `import` and `schema`."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.support.project import cli

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("kind", ["mode", "workflow"])
def test_a_scaffold_passes_check_and_is_never_overwritten(project, kind):
    assert cli("new", kind, "release-notes").code == 0
    assert cli("check", "--strict").code == 0
    assert "release-notes" in cli(f"{kind}s").out
    assert cli("new", kind, "release-notes").code == 1
    assert cli("new", kind, "../escape").code == 2


def test_a_scaffold_spares_a_file_that_is_no_definition(project):
    project.write({".modegate/modes/README.md": "Ours."})
    assert cli("new", "mode", "README").code == 1
    assert (project.root / ".modegate/modes/README.md").read_text() == "Ours."


def test_import_refuses_a_key_that_is_given_twice(project):
    project.write({".roomodes": "customModes: [{slug: docs, groups: [read], groups: [edit]}]"})
    ran = cli("import")
    assert (ran.code, "'groups' is given twice" in ran.err) == (2, True)


def test_the_schemas_take_real_definitions_and_refuse_typos(project):
    examples = {
        "workflow": [yaml.safe_load(path.read_text()) for path in ROOT.glob("workflows/*.yaml")],
        "mode": [
            yaml.safe_load(path.read_text().split("---\n")[1]) for path in ROOT.glob("modes/*.md")
        ],
        "config": [yaml.safe_load((project.root / ".modegate/config.yaml").read_text())],
    }
    examples["workflow"].append({"steps": {"a": None, "b": {"needs": "a", "gates": ["lint"]}}})
    for kind, documents in examples.items():
        for document in documents:
            jsonschema.validate(document, cli("schema", kind).json)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"gates": {"tests": {"rnu": "x"}}}, cli("schema", "config").json)
