"""Inputs and outputs, and whether they fit their JSON Schemas."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from orchestrator.definitions.load.documents import MAX_DEPTH
from orchestrator.definitions.problems import hint
from orchestrator.errors import BadInput
from orchestrator.journal.snapshot import Schema, WorkflowSpec

MAX_OUTPUT_BYTES = 1024 * 1024
# JSON's types, as a message names them.
KINDS = {
    "string": "text",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}

_MOST_SHOWN = 10
_AS_JSON = {"array": '["a", "b"]', "object": '{"a": 1}', "boolean": "true"}
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number"}
_TYPES |= {list: "array", dict: "object"}


def type_of(value: Any) -> str:
    return _TYPES.get(type(value), "null")


def kind_of(value: Any) -> str:
    return KINDS[type_of(value)]


def misfits(schema: Schema, value: Any) -> list[str]:
    """The first few ways in which a value does not fit. There are none if it does."""
    if _too_deep(value):
        return [f"it is nested past the limit of {MAX_DEPTH} levels"]
    try:
        size = len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except (TypeError, ValueError) as error:
        return [f"it is not JSON: {error}"]
    if size > MAX_OUTPUT_BYTES:
        return ["it is over the limit of 1 MiB"]
    # These are slow to import, and most workflows have no schema.
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # An empty registry fetches nothing, where the library's default would open any address.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        found = list(islice(validator.iter_errors(value), _MOST_SHOWN))
    except (Unresolvable, RecursionError):
        return ["the schema has a $ref that leads nowhere, or round in a circle"]
    places = (error.json_path.removeprefix("$").removeprefix(".") for error in found)
    return [
        f"{place}: {_brief(error.message)}" if place else _brief(error.message)
        for place, error in zip(places, found, strict=True)
    ]


def resolve_inputs(workflow: WorkflowSpec, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every input's value, with defaults filled in."""
    schemas = workflow.get("inputs", {})
    faults = [
        f"there is no input '{name}'{hint(str(name), schemas) if schemas else '; it takes none'}"
        for name in given
        if name not in schemas
    ]
    values = {}
    for name, schema in schemas.items():
        if name in given or "default" in schema:
            values[name] = given[name] if name in given else schema["default"]
            form = isinstance(values[name], str) and _AS_JSON.get(str(schema.get("type")))
            fix = f"; write JSON, as in --input '{name}={form}'" if form else ""
            faults += (f"input '{name}': {fault}{fix}" for fault in misfits(schema, values[name]))
        else:
            about = f" ({schema['description']})" if "description" in schema else ""
            faults.append(f"input '{name}'{about} is missing; give it, as in --input {name}=VALUE")
    if faults:
        raise BadInput("\n".join(f"Workflow '{workflow['name']}': {fault}" for fault in faults))
    return values


def parse_inputs(workflow: WorkflowSpec, pairs: Iterable[str]) -> dict[str, Any]:
    """Read each NAME=VALUE of a command line. A value is text if that fits, and otherwise JSON."""
    given: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise BadInput(f"Write --input as NAME=VALUE, not '{_brief(pair)}'")
        if name in given:
            raise BadInput(f"The input '{name}' is given twice; keep one")
        given[name] = _typed(workflow.get("inputs", {}).get(name, {}), text)
    return given


def _typed(schema: Schema, text: str) -> Any:
    if schema.get("type") == "string" or not misfits(schema, text):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inner = (v.values() if isinstance(v, dict) else v for v in level if type(v) in (dict, list))
        if not (level := [child for children in inner for child in children]):
            return False
    return True


def _brief(text: str) -> str:
    """The library quotes the whole value first, and says what is wrong with it last."""
    return text if len(text) <= 200 else f"{text[:60]} ... {text[-120:]}"
