"""Converting the custom modes of Roo Code and Kilo Code."""

import json
from dataclasses import dataclass, field
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field

from orchestrator.definitions.importers.regex_globs import to_globs
from orchestrator.definitions.load.documents import Document, read_yaml
from orchestrator.definitions.load.models import Name
from orchestrator.definitions.load.sources import Fragment, Source
from orchestrator.definitions.load.validation import read_model
from orchestrator.definitions.problems import DefinitionError, Problem
from orchestrator.policy.effects import EXECUTE, READ, WRITE

_GROUPS = {
    "read": [READ],
    "edit": [f"{WRITE}($worktree)"],
    "command": [EXECUTE, "git.read", "git.write"],
    "browser": ["network.http"],
    "mcp": ["mcp__*"],
    "modes": [],
}
_ALWAYS = ["delegate", "load_skill"]  # every Roo mode can start a subtask


class RooMode(BaseModel):
    model_config = ConfigDict(extra="allow")

    slug: Name
    name: str = ""
    description: str | None = None
    when_to_use: str | None = Field(None, alias="whenToUse")
    role: str = Field("", alias="roleDefinition")
    instructions: str | None = Field(None, alias="customInstructions")
    groups: list[Any] = Field([])
    source: Any = None  # where Roo found the mode; Modegate ignores it


class RooFile(BaseModel):
    modes: list[RooMode] = Field(alias="customModes", min_length=1)


@dataclass
class Converted:
    """The text of a converted mode, with notes on what could not be converted."""

    name: str
    text: str = ""
    notes: list[str] = field(default_factory=list)


def convert(source: Source) -> list[Converted]:
    problems: list[Problem] = []
    file = read_model(RooFile, _read(source), problems)
    if problems or file is None:
        raise DefinitionError(problems)
    converted: dict[str, Converted] = {}
    for mode in file.modes:
        if mode.slug in converted:
            converted[mode.slug].notes.append("a later mode with the same slug was left out")
            continue
        converted[mode.slug] = result = _convert(mode)
        for folder in (f"{tool}/rules-{mode.slug}" for tool in (".roo", ".kilocode")):
            if (source.path.parent / folder).is_dir():
                result.notes.append(f"the files in {folder}; add them under contributes.context")
    return list(converted.values())


def _read(source: Source) -> Document:
    try:
        # Try JSON first, because a YAML parser cannot read the way that JSON escapes an emoji.
        return Document(source, data=json.loads(source.text))
    except (ValueError, RecursionError):
        return read_yaml(Fragment(source, source.text))


def _convert(mode: RooMode) -> Converted:
    result = Converted(mode.slug, notes=[f"the key '{key}'" for key in mode.model_extra or {}])
    safe = [entry for group in mode.groups for entry in _entries(group, result.notes)]
    tools = {"safe": list(dict.fromkeys([*safe, *_ALWAYS]))}
    if EXECUTE not in safe:
        tools["block"] = ["bash"]
    elif not {*_GROUPS["edit"]} <= {*safe}:
        result.notes.append("commands that are seen to write a file are held to the edit rules too")
    about = mode.description or mode.when_to_use or mode.name
    keys = {"name": mode.slug, "description": " ".join(about.split()), "tools": tools}
    frontmatter = yaml.safe_dump(
        {"mode": keys | {"default_action": "block"}}, sort_keys=False, allow_unicode=True, width=100
    )
    parts = [
        mode.role,
        f"Use this mode for: {mode.when_to_use}" if mode.description and mode.when_to_use else "",
        mode.instructions or "",
        "When the work is done, call mode(clear).",
    ]
    body = "\n\n".join(part.strip() for part in parts if part.strip())
    # JSON can hold a lone surrogate (half of an emoji), which cannot be written as UTF-8.
    result.text = f"---\n{frontmatter}---\n\n{body}\n".encode(errors="replace").decode()
    return result


def _entries(group: Any, notes: list[str]) -> list[str]:
    """The `safe` entries for a Roo group, which is a name or a pair of a name and options."""
    name, *rest = group if isinstance(group, list) and group else [group]
    options = rest[0] if rest else {}
    if not isinstance(name, str) or name not in _GROUPS or not isinstance(options, dict):
        notes.append(f"the group {json.dumps(group)[:200]}, which stays blocked")
        return []
    if strange := sorted(options.keys() - {"fileRegex", "description"}):
        notes.append(f"the options {', '.join(strange)} of the group '{name}', which stays blocked")
        return []
    expression = str(options.get("fileRegex") or "")
    if not expression:
        return _GROUPS[name]
    if name != "edit":
        notes.append(f"fileRegex on the group '{name}', where Roo ignores it too")
        return _GROUPS[name]
    globs, complete = to_globs(expression)
    if not complete:
        notes.append(
            f"{'part of ' if globs else ''}fileRegex {expression}, which globs cannot say; "
            f"those files stay blocked until you add {WRITE}(GLOB) under 'safe'"
        )
    return [f"{WRITE}({glob})" for glob in globs]
