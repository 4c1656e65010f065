"""The commands that Claude Code runs when it loads a skill. They reach no hook of their own."""

from __future__ import annotations

import os
import re
from glob import escape, glob

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_INLINE = r"(?s)```!\s*(.*?)```|!`([^`]+)`"
_HEADER = r"(?s)\A---\s*\n(.*?)\n---"
_MAX_BYTES = 1024 * 1024


def inline_commands(name: str, arguments: str, cwd: str, root: str) -> list[str | None]:
    """The commands in every skill that this name may mean. None is one that cannot be read."""
    name = name.strip().lstrip("/")
    commands: list[str | None] = []
    for path in dict.fromkeys(_files(cwd, root)):
        text = _read(path)
        header = found[1] if (found := re.match(_HEADER, text)) else ""
        if name.rpartition(":")[2].lower() not in _names(path, header):
            continue
        # A skill's own hooks run commands later on, and another shell's syntax is not read.
        if len(text) >= _MAX_BYTES or re.search(r"(?m)^(?:hooks:|shell:\W*powershell)", header):
            commands.append(None)
        filled = _filled(text, header, arguments, os.path.dirname(path))
        commands += [block or line for block, line in re.findall(_INLINE, filled)]
    return commands


def _files(cwd: str, root: str) -> Iterator[str]:
    user = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    managed = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
    folders = [user, *(os.path.join(top, ".claude") for top in (*managed, *_above(cwd), root))]
    patterns = [escape(folder) for folder in dict.fromkeys(folders)]
    # The host also finds the skills of a subfolder, once the agent has read a file there.
    patterns += [escape(root) + "/*" * depth + "/.claude" for depth in (1, 2, 3)]
    patterns += [f"{escape(user)}/plugins/{place}" for place in ("cache/*/*/*", "marketplaces/*")]
    patterns += [f"{escape(user)}/plugins/marketplaces/*/*/*"]
    for pattern in patterns:
        for folder in glob(pattern):
            yield from glob(f"{escape(folder)}/skills/**/SKILL.md", recursive=True)
            yield from glob(f"{escape(folder)}/commands/**/*.md", recursive=True)


def _above(folder: str) -> Iterator[str]:
    while folder != os.path.dirname(folder):
        yield folder
        folder = os.path.dirname(folder)


def _read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_BYTES)


def _names(path: str, header: str) -> set[str]:
    folder, file = os.path.split(path)
    on_disk = os.path.basename(folder) if file == "SKILL.md" else file.removesuffix(".md")
    declared = re.findall(r"""(?m)^name:\s*["']?([^\s"']+)""", header)
    return {name.rpartition(":")[2].lower() for name in (on_disk, *declared)}


def _filled(text: str, header: str, arguments: str, folder: str) -> str:
    """The host puts the agent's arguments into the text before it looks for commands."""
    words = arguments.split()
    declared = re.search(r"(?m)^arguments:(.*(?:\n[ -].*)*)", header)
    named = re.findall(r"\w[\w-]*", declared[1]) if declared else []

    def value(found: re.Match[str]) -> str:
        key = found[1] or found[2]
        if key == "ARGUMENTS" or re.search("[\"'\\\\]", arguments):
            return arguments  # with quotes, any part of them may be the word that is meant
        index = int(key) if key.isdigit() else named.index(key)
        return words[index] if index < len(words) else found[0]

    keys = "|".join([r"\d{1,4}", "ARGUMENTS", *map(re.escape, named)])
    filled, count = re.subn(rf"\$ARGUMENTS\[(\d{{1,4}})\]|\$({keys})\b", value, text)
    filled = filled if count else f"{filled}\n\n{arguments}"
    plugin = folder.rpartition("/skills")[0] or folder.rpartition("/commands")[0]
    return filled.replace("${CLAUDE_SKILL_DIR}", folder).replace("${CLAUDE_PLUGIN_ROOT}", plugin)
