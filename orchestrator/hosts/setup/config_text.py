"""The config's text, in which `init` rewrites single gates and leaves every other line alone."""

import re
from textwrap import indent
from typing import Any

import yaml

from orchestrator.errors import BadInput
from orchestrator.gates.detect.found import Entry

HEADER = "# Modegate's settings for this project. Commit this file; `modegate check` checks it.\n"
FOOTER = "\n# To have every new session follow a workflow, add `default_workflow: feature`.\n"
# A project's format check reads this file too, and each project wants other quotes and widths.
NEW = f"{HEADER}{FOOTER.lstrip()}version: 1\n# prettier-ignore\ngates:\n"
_RECORD = "# `modegate init` repairs a gate only while it is as it wrote it:"
_RECORD_LINE = re.compile(rf"^{re.escape(_RECORD)}(.*)\n?", re.M)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        flow = all(isinstance(item, str) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flow)


_Dumper.add_representer(list, _Dumper.represent_list)


def gates_in(text: str) -> dict[str, Entry]:
    """The gates of a valid config. The entries of a list have names such as `lint.ruff`."""
    flat: dict[str, Entry] = {}
    for kind, written in ((yaml.safe_load(text) or {}).get("gates") or {}).items():
        if isinstance(written, list):
            flat |= {f"{kind}.{entry.pop('name')}": entry for entry in map(dict, written)}
        else:
            flat[kind] = written or {}
    return flat


def nested(gates: dict[str, Entry]) -> dict[str, Any]:
    """The inverse of `gates_in`."""
    found: dict[str, Any] = {}
    for name, entry in gates.items():
        kind, _, own = name.partition(".")
        found[kind] = [*found.get(kind, []), {"name": own, **entry}] if own else entry
    return found


def record_in(text: str) -> dict[str, str] | None:
    """A digest of each gate that `init` wrote, by its name."""
    line = _RECORD_LINE.search(text)
    return dict(re.findall(r"(\S+)=(\w+)", line[1])) if line else None


def rewritten(text: str, gates: dict[str, Entry], record: dict[str, str]) -> str:
    """`text` with these gates. A comment inside one that changes is moved above it."""
    settings, old, new = yaml.safe_load(text) or {}, nested(gates_in(text)), nested(gates)
    text = _RECORD_LINE.sub("", text).rstrip("\n") + "\n"
    if old != new:
        text = _with_gates(text, old, new)
    try:
        others = {**(yaml.safe_load(text) or {}), "gates": None}
        is_sound = others == {**settings, "gates": None} and nested(gates_in(text)) == new
    except yaml.YAMLError:
        is_sound = False
    if not is_sound:
        raise BadInput(
            "The config's gates cannot be rewritten in its present layout, so it is unchanged. "
            "Write it in plain block style, with no anchors, and run init again."
        )
    digests = "".join(f" {name}={digest}" for name, digest in record.items())
    return f"{text}{_RECORD}{digests}\n"


def _with_gates(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    # The node of an alias would have the place of its anchor.
    aliases = {t.start_mark.index for t in yaml.scan(text) if isinstance(t, yaml.AliasToken)}
    top = yaml.compose("".join("_" if at in aliases else char for at, char in enumerate(text)))
    lines = text.splitlines(keepends=True)
    pairs = {key.value: (key, value) for key, value in (top.value if top else ())}
    if "gates" not in pairs:
        at = max((last_line(value) + 1 for _, value in pairs.values()), default=len(lines))
        return "".join([*lines[:at], _dumped({"gates": new}), *lines[at:]])
    key, block = pairs["gates"]
    if not old or block.flow_style or aliases:
        edits = [(key.start_mark.line, last_line(block), _dumped({"gates": new}))]
    else:
        margin, end = " " * block.start_mark.column, last_line(block)
        edits = [
            (name.start_mark.line, last_line(value), indent(_dumped(new, name.value), margin))
            for name, value in block.value
            if old[name.value] != new.get(name.value)
        ]
        edits.append(
            (end + 1, end, "".join(indent(_dumped(new, k), margin) for k in new if k not in old))
        )
    comments = _comments(text)
    for first, last, replacement in reversed(edits):
        margin = re.sub(r"\S.*", "", "".join(lines[first : last + 1]), flags=re.S)
        kept = [f"{margin}{comments[n]}\n" for n in range(first, last + 1) if n in comments]
        lines[first : last + 1] = [*kept, replacement]
    return "".join(lines)


def _dumped(settings: dict[str, Any], only: str | None = None) -> str:
    chosen = {key: value for key, value in settings.items() if only in (None, key)}
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1000}
    return yaml.dump(chosen, Dumper=_Dumper, **options) if chosen else ""


def last_line(node: Any) -> int:
    """A block's own end mark lies at the next key, past any comments before that."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.line - (not node.end_mark.column))


def _comments(text: str) -> dict[int, str]:
    """By line. A `#` that lies between two tokens begins one."""
    found, position = {}, 0
    for token in yaml.scan(text):
        for comment in re.compile(r"#.*").finditer(text, position, token.start_mark.index):
            found[text.count("\n", 0, comment.start())] = comment[0]
        position = max(position, token.end_mark.index)
    return found
