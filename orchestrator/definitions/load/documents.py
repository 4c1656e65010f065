"""YAML as plain data that remembers where each key and value was written.

The data is built from the parser's events, so the limits stop an alias bomb or a deep nest while
it is being read.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from orchestrator.definitions.load.sources import Fragment, Location, Source

MAX_NODES = 100_000
MAX_DEPTH = 64

KeyPath = tuple[str | int, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# YAML 1.1's booleans and nulls, as Amplifier reads them. Its octal, base-60 and date forms are not
# interpreted as such.
_WORDS = {
    spelling: value
    for value, words in ((True, "true yes on"), (False, "false no off"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(\.[0-9]{1,18})?")
_MERGE = "<<"
_TOO_DEEP = f"nested past the limit of {MAX_DEPTH} levels"


@dataclass
class Document:
    source: Source
    first_line: int = 1
    data: Any = None
    keys: dict[KeyPath, tuple[int, int]] = field(default_factory=dict)
    values: dict[KeyPath, tuple[int, int]] = field(default_factory=dict)
    # Values that a later use of the same key replaced.
    replaced: list[tuple[KeyPath, Any]] = field(default_factory=list)
    # Texts that were written on several lines, and nulls that were spelt out.
    folded: set[KeyPath] = field(default_factory=set)
    nulls: set[KeyPath] = field(default_factory=set)
    # The file of each part, if `extends` put several together.
    origins: dict[KeyPath, Source] = field(default_factory=dict)
    bases: list[Source] = field(default_factory=list)  # the files that it extends, nearest first

    def at(self, *path: str | int) -> Location:
        """Where a value starts. If there is no such value, where its nearest parent starts."""
        while path and path not in self.values:
            path = path[:-1]
        position = self.values.get(path, (self.first_line, 1))
        return Location(self.origins.get(path, self.source), *position)

    def key_at(self, *path: str | int) -> Location:
        if path not in self.keys:
            return self.at(*path)
        return Location(self.origins.get(path, self.source), *self.keys[path])


@dataclass
class _Open:
    """A list or mapping whose end has not been read yet."""

    value: Any
    path: KeyPath
    anchor: str | None
    nodes_before: int
    key: str | None = None


def read_yaml(fragment: Fragment) -> Document:
    builder = _Builder(Document(fragment.source, fragment.line))
    try:
        for event in yaml.parse(fragment.text, _LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        location = _syntax_location(fragment, error)
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may notice first
            raise location.failure("too-large", _TOO_DEEP) from None
        raise location.failure("syntax", _explain(fragment, error, location)) from None
    except yaml.reader.ReaderError as error:
        location = fragment.at(max(fragment.text.find(chr(error.character)), 0))
        message = f"remove the control character U+{error.character:04X}, or save the file as UTF-8"
        raise location.failure("syntax", message) from None
    return builder.document


def _syntax_location(fragment: Fragment, error: yaml.MarkedYAMLError) -> Location:
    mark = error.problem_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    return Location(fragment.source, fragment.line + line, column + 1)


def _explain(fragment: Fragment, error: yaml.MarkedYAMLError, location: Location) -> str:
    message = f"invalid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" {error.context} from line {fragment.line + error.context_mark.line}"
    line = "".join(fragment.source.lines[location.line - 1 : location.line])
    if line.startswith("```"):
        return "this is a Markdown code fence, not YAML; remove it"
    if "\t" in line[: location.column]:
        return "YAML cannot be indented with tabs; use plain spaces"
    if "escape" in str(error.problem) or "escape" in str(error.context):
        return f"{message}; write / between folders, or put text that has \\ in single quotes"
    if "\xa0" in fragment.text:
        at = fragment.at(fragment.text.index("\xa0"))
        return f"line {at.line} has a no-break space; use plain spaces ({message})"
    if line[location.column - 1 : location.column] in ("@", "*", "`", "%", ":"):
        return f"{message}; put the value in quotes, or check the indentation"
    return message


class _Builder:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.stack: list[_Open] = []
        self.anchors: dict[str, tuple[Any, int]] = {}  # the value, and its size once expanded
        self.nodes = 0
        self.position = (document.first_line, 1)

    def take(self, event: Any) -> None:
        mark = event.start_mark
        self.position = (self.document.first_line + mark.line, mark.column + 1)
        if isinstance(event, yaml.CollectionEndEvent):
            done = self.stack.pop()
            self._merge(done.value)
            self._finish(done.value, done.anchor, self.nodes - done.nodes_before)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"'*{event.anchor}' refers to no anchor; put a pattern in quotes"
                raise self._failure("syntax", message)
            value, size = self.anchors[event.anchor]
            self._begin(size)
            self._finish(value, None, size)
        elif isinstance(event, yaml.ScalarEvent):
            self._scalar(event)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._refuse_tag(event)
            if len(self.stack) == MAX_DEPTH:
                raise self._failure("too-large", _TOO_DEEP)
            empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            self.stack.append(_Open(empty, self._begin(1), event.anchor, self.nodes - 1))

    def _scalar(self, event: Any) -> None:
        self._refuse_tag(event)
        top = self.stack[-1] if self.stack else None
        if top and isinstance(top.value, dict) and top.key is None:
            # A key is always the text that was written: a step may be called `on` or `1`.
            top.key = event.value
            self.document.keys[(*top.path, event.value)] = self.position
            self._count(1)
            return
        value = _plain(event.value) if event.implicit[0] else event.value
        if top or value is not None:
            path = self._begin(1)
            if value is None and event.value:
                self.document.nulls.add(path)
            if event.end_mark.line > event.start_mark.line and event.style not in ("|", ">"):
                self.document.folded.add(path)
            self._finish(value, event.anchor, 1)

    def _begin(self, size: int) -> KeyPath:
        self._count(size)
        path: KeyPath = ()
        if self.stack:
            top = self.stack[-1]
            step = len(top.value) if isinstance(top.value, list) else top.key
            if step is None:
                message = "a key must be plain text; put a value that starts with { or [ in quotes"
                raise self._failure("syntax", message)
            path = (*top.path, step)
        elif path in self.document.values:
            raise self._failure("syntax", "a second YAML document starts here; keep one to a file")
        self.document.values[path] = self.position
        return path

    def _finish(self, value: Any, anchor: str | None, size: int) -> None:
        if anchor:
            self.anchors[anchor] = (value, size)
        if not self.stack:
            self.document.data = value
            return
        top = self.stack[-1]
        if top.key is None:
            top.value.append(value)
            return
        if top.key in top.value:
            self.document.replaced.append(((*top.path, top.key), top.value[top.key]))
        top.value[top.key] = value
        top.key = None

    def _merge(self, value: Any) -> None:
        if not isinstance(value, dict) or _MERGE not in value:
            return
        bases = value.pop(_MERGE)
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise self._failure("syntax", "'<<' can merge only mappings")
            value.update({key: item for key, item in base.items() if key not in value})

    def _count(self, size: int) -> None:
        self.nodes += size
        if self.nodes > MAX_NODES:
            message = f"over the limit of {MAX_NODES:,} YAML nodes, with aliases expanded"
            raise self._failure("too-large", message)

    def _refuse_tag(self, event: Any) -> None:
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            message = f"the tag '{event.tag}' is not supported; quote a value that starts with '!'"
            raise self._failure("syntax", message)

    def _failure(self, rule: str, message: str) -> Exception:
        return Location(self.document.source, *self.position).failure(rule, message)


def _plain(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return _WORDS.get(text, text)
