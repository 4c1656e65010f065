"""Writing a bundle's pin into the config's text, with every other character left alone."""

import json
from collections.abc import Iterator
from typing import Any

import yaml

from orchestrator.definitions.load.models import Pin
from orchestrator.errors import BadInput
from orchestrator.hosts.setup.config_text import last_line

_BOM = "\ufeff"


def with_pin(text: str, name: str, pin: Pin) -> str:
    """A valid config's text, with this bundle added or its commit replaced."""
    body = text.removeprefix(_BOM)
    wanted = yaml.safe_load(body) or {}
    bundles = wanted.get("bundles") or {}
    written = {**bundles.get(name, {"git": pin.git}), "rev": pin.rev}
    wanted = {**wanted, "bundles": {**bundles, name: written}}
    for edited in _edits(body, name, pin):
        try:
            if yaml.safe_load(edited) == wanted:
                return _BOM * text.startswith(_BOM) + edited
        except yaml.YAMLError:
            pass
    raise BadInput(
        f"The config cannot be edited in its present layout, so it is unchanged. Give bundle "
        f"{name} `rev: {pin.rev}` there yourself."
    )


def _edits(text: str, name: str, pin: Pin) -> Iterator[str]:
    top = yaml.compose(text)
    bundles = _value(top, "bundles")
    if rev := _value(_value(bundles, name), "rev"):
        start, end = rev.start_mark.index, rev.end_mark.index
        yield text[:start] + text[start:end].replace(rev.value, pin.rev) + text[end:]
        return
    entry = {name: {"git": pin.git, "rev": pin.rev}}
    if isinstance(bundles, yaml.MappingNode):
        yield _appended(text, bundles, entry)
    elif bundles:  # a key with nothing under it
        at = bundles.start_mark.index
        yield f"{text[:at]} {_flow(entry)}{text[bundles.end_mark.index :]}"
    else:
        yield _appended(text, top, {"bundles": entry})


def _value(mapping: Any, key: str) -> Any:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _appended(text: str, mapping: Any, entry: dict[str, Any]) -> str:
    if mapping and mapping.flow_style:
        at = mapping.value[-1][1].end_mark.index if mapping.value else mapping.end_mark.index - 1
        return f"{text[:at]}{', ' * bool(mapping.value)}{_flow(entry)[1:-1]}{text[at:]}"
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.removesuffix(newline).split(newline) if text else []
    at = last_line(mapping) + 1 if mapping else len(lines)
    margin = " " * mapping.value[0][0].start_mark.column if mapping else ""
    block = yaml.safe_dump(entry, allow_unicode=True, width=10_000).splitlines()
    return newline.join([*lines[:at], *(margin + line for line in block), *lines[at:], ""])


def _flow(entry: dict[str, Any]) -> str:
    return json.dumps(entry, ensure_ascii=False)
