"""Adding our entries to a settings file that is also the user's, and taking them out again."""

import copy
import json
import re
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from orchestrator.errors import BadInput
from orchestrator.hosts.protocol import SERVER

Settings = MutableMapping[str, Any]
Change = Callable[[Settings], None]


@dataclass(frozen=True)
class Edit:
    """`add` and `remove` map the file's text to its new text. An absent file is empty text."""

    path: Path
    what: str
    add: Callable[[str], str]
    remove: Callable[[str], str]
    private: bool = False  # it holds this machine's paths, so git must ignore it

    def preview(self, change: Callable[[str], str]) -> str | None:
        """The new text, or None if nothing would change."""
        before = read(self.path)
        try:
            after = change(before)
        except (ValueError, TypeError, AttributeError) as error:
            raise _unreadable(self.path, error) from error
        return None if after == before else after

    def removal(self) -> str | None:
        """The text without our entries, or None if it has none.

        Each of them contains "modegate". A file without that word is not parsed at all, because it
        may have comments that our parser would refuse.
        """
        return self.preview(self.remove) if "modegate" in read(self.path) else None


def read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except FileNotFoundError:
        return ""
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from error


def load(path: Path) -> dict[str, Any]:
    """The settings in a JSON or TOML file."""
    text = read(path)
    try:
        return _parse_toml(text) if path.suffix == ".toml" else _parse_json(text)
    except ValueError as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception) -> BadInput:
    return BadInput(f"Cannot use the settings in {path}: {error}. Fix that file, then try again.")


def _parse_json(text: str) -> dict[str, Any]:
    settings = json.loads(text) if text.strip() else {}
    if not isinstance(settings, dict):
        raise ValueError("they are not a JSON object")
    return settings


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:  # Some, such as a repeated key, are not a ValueError.
        raise ValueError(error) from error


def in_json(change: Change) -> Callable[[str], str]:
    def rewrite(text: str) -> str:
        before = _parse_json(text)
        change(after := copy.deepcopy(before))
        if after == before:
            return text
        indent = re.search(r"^[ \t]+", text, re.MULTILINE)
        dumped = json.dumps(after, indent=indent[0] if indent else 2, ensure_ascii=False)
        return f"{_short_lists_inline(dumped, text)}\n" if after else ""

    return rewrite


def _short_lists_inline(dumped: str, before: str) -> str:
    """As Prettier lays them out, or a project's own format check would fail on our files."""

    def inline(match: re.Match[str]) -> str:
        line = f"{match[1]}{json.dumps(json.loads(match[2]), ensure_ascii=False)}"
        return match[0] if len(line) >= 80 else line

    spread = re.compile(r'(?m)^(.*": )(\[\n(?:[ \t]*"[^\n]*",?\n)+[ \t]*\])')
    return dumped if spread.search(before) else spread.sub(inline, dumped)  # a file keeps its style


def in_toml(change: Change) -> Callable[[str], str]:
    """The change is made to plain data, and the text is then brought into line with that."""

    def rewrite(text: str) -> str:
        before = _parse_toml(text)
        change(after := copy.deepcopy(before))
        if after == before:
            return text
        # tomlkit misplaces keys in some layouts, so only what reads back as intended is written.
        with suppress(ValueError, TOMLKitError):
            for keys, value in _differences(before, after):
                text = _set_in_toml(text, keys, value)
            if _parse_toml(text) == after:
                return f"{text.strip()}\n" if text.strip() else ""
        raise ValueError(
            "editing them as they are laid out would change others. "
            "Give each table a [header] of its own, in place of dotted keys or braces"
        )

    return rewrite


def _differences(before: Settings, after: Settings) -> Iterator[tuple[list[str], Any]]:
    """The path to each value that differs, with the new value, or None for one that is gone."""
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from (([key, *below], value) for below, value in _differences(old, new))
        elif old != new:
            yield [key], new


def _set_in_toml(text: str, keys: list[str], value: Any) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    inline = False
    for key in keys[:-1]:
        table = table[key]
        inline = inline or isinstance(table, InlineTable)
    if value is None:
        del table[keys[-1]]
    elif isinstance(value, dict) and not inline:
        # A new [header] goes at the end. Anywhere else it would capture the keys below it.
        addition: dict[str, Any] = {}
        put(addition, *keys, value=value)
        return f"{text.rstrip()}\n\n{tomlkit.dumps(addition)}"
    else:
        table[keys[-1]] = value
    return tomlkit.dumps(document)


def whole_file(path: Path, what: str, text: str, mark: str, private: bool = False) -> Edit:
    """A file that is all ours, known by `mark`. A user's file at that path is left alone."""

    def add(old: str) -> str:
        is_reformatted = path.suffix == ".md" and old.split() == text.split()
        return text if (not old or mark in old) and not is_reformatted else old

    return Edit(
        path,
        what,
        add=add,
        remove=lambda old: "" if mark in old else old,
        private=private,
    )


def server_entry(path: Path, entry: dict[str, Any], private: bool) -> Edit:
    """Our MCP server, in a JSON file that lists them under `mcpServers`."""
    add = in_json(lambda settings: put(settings, "mcpServers", SERVER, value=entry))
    remove = in_json(lambda settings: drop(settings, "mcpServers", SERVER))
    return Edit(path, "the mode tool", add, remove, private)


def put(settings: Settings, *keys: str, value: object) -> None:
    for key in keys[:-1]:
        settings = settings.setdefault(key, {})
        if not isinstance(settings, MutableMapping):
            raise ValueError(f"`{key}` is not a table of settings")
    if settings.get(keys[-1]) != value:
        settings[keys[-1]] = value


def include(settings: Settings, *keys: str, item: str) -> None:
    if not isinstance(get(settings, *keys), list | None):
        raise ValueError(f"`{'.'.join(keys)}` is not a list")
    if item not in (items := listed(settings, *keys)):
        put(settings, *keys, value=[*items, item])


def exclude(settings: Settings, *keys: str, item: str) -> None:
    if item in (items := listed(settings, *keys)):
        put(settings, *keys, value=[other for other in items if other != item])
        if not get(settings, *keys):
            drop(settings, *keys)


def get(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, MutableMapping) else None
    return settings


def listed(settings: Any, *keys: str) -> list[Any]:
    """The list at these keys. Anything else there counts as an empty one."""
    return found if isinstance(found := get(settings, *keys), list) else []


def server_command(path: Path, *keys: str) -> list[str] | None:
    """What the MCP server's entry at these keys runs. None if it is absent or malformed."""
    entry = get(load(path), *keys)
    program, arguments = get(entry, "command"), get(entry, "args") or []
    if not (program and isinstance(arguments, list)):
        return None
    command = [program, *arguments]
    return command if all(isinstance(word, str) for word in command) else None


def drop(settings: Settings, key: str, *below: str) -> None:
    """Remove a nested key, and each table that this leaves empty."""
    if get(settings, key, *below) is None:
        return
    if below:
        drop(settings[key], *below)
    if not below or not settings[key]:
        del settings[key]
