"""Inputs and outputs against their schemas."""

import json

import pytest

from orchestrator.definitions.language.values import misfits, parse_inputs, resolve_inputs
from orchestrator.errors import BadInput

WORKFLOW = {
    "name": "release",
    "inputs": {
        "ticket": {"type": "string", "description": "The ticket's id"},
        "bump": {"enum": ["patch", "minor"], "default": "patch"},
        "dry": {"type": "boolean", "default": False},
        "tags": {"type": "array", "default": []},
    },
}


def test_a_command_line_is_typed_by_the_schema():
    given = parse_inputs(WORKFLOW, ["ticket=12", "dry=true", 'tags=["a=b"]'])
    expected = {"ticket": "12", "bump": "patch", "dry": True, "tags": ["a=b"]}
    assert resolve_inputs(WORKFLOW, given) == expected


def test_every_fault_of_the_inputs_is_named():
    with pytest.raises(BadInput) as refusal:
        resolve_inputs(WORKFLOW, parse_inputs(WORKFLOW, ["tiket=1", "bump=huge", "dry=yes"]))
    for part in ("did you mean 'ticket'", "--input ticket=", "'huge' is not one of", "'boolean'"):
        assert part in str(refusal.value)


@pytest.mark.parametrize("pairs", [["ticket"], ["ticket=1", "ticket=2"]])
def test_a_malformed_or_repeated_input_is_refused(pairs):
    with pytest.raises(BadInput, match="ticket"):
        parse_inputs(WORKFLOW, pairs)


def test_a_misfit_names_its_place():
    schema = {"properties": {"a": {"items": {"type": "string"}}}}
    assert misfits(schema, {"a": ["x"]}) == []
    assert misfits(schema, {"a": ["x", 1]}) == ["a[1]: 1 is not of type 'string'"]


def test_values_past_the_limits_fit_nothing():
    assert "1 MiB" in misfits({}, "x" * 2**20)[0]
    assert "64 levels" in misfits({}, json.loads("[" * 70 + "]" * 70))[0]
    assert "not JSON" in misfits({}, float("nan"))[0]
    assert "not JSON" in misfits({}, "\ud800")[0]


def test_a_reference_opens_no_file(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    assert "leads nowhere" in misfits({"$ref": (tmp_path / "any.json").as_uri()}, 1)[0]


def test_a_list_that_is_not_json_is_refused_with_the_form_to_use():
    spec = {"name": "w", "inputs": {"teams": {"type": "array"}}}
    with pytest.raises(BadInput, match="write JSON") as refused:
        resolve_inputs(spec, parse_inputs(spec, ["teams=web,api"]))
    assert parse_inputs(spec, [str(refused.value).split("'")[-2]]) == {"teams": ["a", "b"]}
