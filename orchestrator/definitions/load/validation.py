"""Checking a document against a model, with pydantic's errors put in the author's terms."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from orchestrator.definitions.fields import reads_as_false
from orchestrator.definitions.load.documents import Document, KeyPath
from orchestrator.definitions.load.pins import without_logins
from orchestrator.definitions.problems import Problem, hint, nearest

ModelT = TypeVar("ModelT", bound=BaseModel)

_MAPPING = "keys with values"
_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": _MAPPING,
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": _MAPPING,
    "string_type": "text",
}
# What other tools for pipelines call our keys.
_ELSEWHERE = {
    **dict.fromkeys(("depends_on", "depends", "dependencies", "requires", "after"), "needs"),
    **dict.fromkeys(("bash", "shell", "script", "command", "cmd"), "run"),
    **dict.fromkeys(("if", "condition"), "when"),
    **dict.fromkeys(("loop", "matrix", "with_items"), "foreach"),
    **dict.fromkeys(("retries", "retry"), "attempts"),
    **dict.fromkeys(("jobs", "nodes", "stages"), "steps"),
    **dict.fromkeys(("environment", "variables"), "env"),
}


def read_model(model: type[ModelT], document: Document, problems: list[Problem]) -> ModelT | None:
    """Validate a whole document. An empty one is an empty mapping; a repeated key is an error."""
    problems += duplicate_keys(document)
    return validate(model, document, problems, {} if document.data is None else document.data)


def validate(
    model: type[ModelT], document: Document, problems: list[Problem], data: Any
) -> ModelT | None:
    """Validate `data` against the model, appending to `problems`.

    If only some parts are faulty, the model is returned without them, so that the same pass can go
    on to find what else is wrong.
    """
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        found = failure.errors()
    for error in found:
        location = document.key_at if about_key(error) else document.at
        problems.append(location(*_path(error)).problem(*describe(model, error)))
    try:
        return model.model_validate(_without(data, {_path(error) for error in found}, ()))
    except ValidationError:
        return None


def duplicate_keys(document: Document) -> list[Problem]:
    return [
        document.key_at(*path).problem("duplicate-key", f"'{path[-1]}' is given twice; keep one")
        for path, _ in document.replaced
    ]


def about_key(error: ErrorDetails) -> bool:
    return error["type"] == "extra_forbidden" or "[key]" in error["loc"]


def describe(model: type[BaseModel], error: ErrorDetails) -> tuple[str, str]:
    """The rule and the message for one of pydantic's errors."""
    kind, value, path = error["type"], error["input"], _path(error)
    key = next((part for part in reversed(path) if isinstance(part, str)), "")
    subject = f"'{key}'" if key else "the file"
    if kind == "extra_forbidden":
        known = _keys_at(model, path[:-1])
        meant = ours if (ours := _ELSEWHERE.get(key.replace("-", "_"))) in known else key
        return "unknown-key", f"unknown key '{key}'{hint(meant or key, known)}"
    if kind == "missing":
        message = f"{subject} is missing"
    elif kind == "value_error":
        message = error["msg"].removeprefix("Value error, ")
    elif kind in ("too_short", "string_too_short"):
        message = f"{subject} cannot be empty"
    elif kind in _EXPECTED:
        message = f"{subject} takes {_EXPECTED[kind]}, not {shown(value)}"
        if kind == "string_type" and reads_as_false(value):
            message += "; remove it to have none"
        elif kind == "string_type" and isinstance(value, int | float | dict):
            message += "; put it in quotes if it is meant as text"
        elif kind == "bool_type" and value is not None and reads_as_false(value):
            message += "; write false, without quotes"
        elif isinstance(value, str) and (value.isdigit() or value.lower() in ("true", "false")):
            message += "; write it without quotes"
    else:
        message = f"{subject} {error['msg'].removeprefix('Input ')}, not {shown(value)}"
        choices = error["msg"].split("'")[1::2] if kind == "literal_error" else []
        if match := nearest(str(value), choices):
            message += f"; did you mean '{match}'?"
        elif isinstance(value, str) and value.isdigit():
            message += "; write it without quotes"
    return "invalid-value", message


def shown(value: Any) -> str:
    """A value in the form that a message shows."""
    if isinstance(value, dict | list):
        return _MAPPING if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        return f"'{without_logins(value[:2200])[:60]}'"
    return "nothing" if value is None else json.dumps(value)


def _path(error: ErrorDetails) -> KeyPath:
    return tuple(part for part in error["loc"] if part != "[key]")


def _without(data: Any, faulty: set[KeyPath], path: KeyPath) -> Any:
    """A copy of `data` without the faulty keys, and without any list that has a faulty item."""
    if not isinstance(data, dict):
        return data
    kept = {}
    for key, value in data.items():
        here = (*path, key)
        if isinstance(value, list):
            value = [_without(item, faulty, (*here, n)) for n, item in enumerate(value)]
        items = range(len(value) if isinstance(value, list) else 1)
        if here not in faulty and not any((*here, n) in faulty for n in items):
            kept[key] = _without(value, faulty, here)
    return kept


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    """The keys of the model that validates the mapping at `path`."""
    parts = list(path)
    while parts:
        annotation = model.model_fields[str(parts.pop(0))].annotation
        inner = next(_models(annotation), None)
        if inner is None:
            return []
        if get_origin(annotation) in (dict, list):
            parts.pop(0)  # an index, or a name of the author's choosing
        model = inner
    return [field.alias or name for name, field in model.model_fields.items()]


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
