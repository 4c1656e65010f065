"""Turns a settings file into lines that are equal when the settings are, whatever their layout."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

import yaml

_INI = re.compile(r"\.(ini|cfg)$|(^|/)\.?(coveragerc|flake8|pycodestyle|pylintrc|bandit)$")
_JSON = re.compile(r"\.jsonc?$|(^|/)\.(eslint|c8|nyc|prettier|stylelint)rc$")
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[\]}])', re.S)
_RULE = re.compile(r"([^\s:=#][^:=#]*):(?!:?=)")
_TARGET = re.compile(r"[\w./-]+")


def settings_in(path: str, text: str) -> list[str] | None:
    """A line `key = value` for each value, or None if the file is code or does not parse."""
    try:
        document = _parsed(path, text)
        return list(_flattened("", document)) if isinstance(document, dict) else None
    except (ValueError, RecursionError, configparser.Error, yaml.YAMLError):
        return None


def plain_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def recipes(text: str, command: str) -> list[str]:
    """The lines of a Makefile or justfile, without the rules that `command` does not reach."""
    common: list[str] = []
    rules: list[tuple[set[str], list[str]]] = []
    into = common
    for line in text.replace("\\\n", " ").splitlines():
        if rule := _RULE.match(line):
            rules.append((set(rule[1].split()), into := []))
        elif line[:1].strip() and not line.startswith(("#", "if", "else", "endif")):
            into = common
        if line.strip() and not line.startswith(("#", ".PHONY")):
            into.append(line.strip())
    wanted = set(_TARGET.findall(command))
    if not any(targets & wanted for targets, _ in rules):
        return plain_lines(text)  # the default target, or one that a pattern makes
    reached: list[list[str]] = []
    while more := [lines for targets, lines in rules if targets & wanted and lines not in reached]:
        reached += more
        wanted.update(word for lines in more for word in _TARGET.findall(" ".join(lines)))
    return [*common, *(line for _, lines in rules if lines in reached for line in lines)]


def _parsed(path: str, text: str) -> Any:
    if path.endswith(".toml"):
        return tomllib.loads(text)
    if path.endswith((".yaml", ".yml")):
        return yaml.safe_load(text)
    if _JSON.search(path):
        return json.loads(_JSON_EXTRAS.sub(lambda match: match[1] or "", text))
    if _INI.search(path):
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {
            section: {key: plain_lines(value) for key, value in parser.items(section)}
            for section in parser.sections()
        }
    return None


def _flattened(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict) and (value or not key):
        for name in sorted(value, key=str):
            yield from _flattened(f"{key}.{name}" if key else str(name), value[name])
    elif isinstance(value, list) and value:
        for item in value:
            yield f"{key} = {_shown(item)}"
    else:
        yield f"{key} = {_shown(value)}"


def _shown(value: Any) -> str:
    if isinstance(value, dict) and value:
        return f"{{{', '.join(_flattened('', value))}}}"
    return json.dumps(value, ensure_ascii=False, default=str)
