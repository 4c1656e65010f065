"""`extends`: one document laid over another, with each part still knowing where it was written.

Keys merge, and a single value replaces. The lists named here add, so that extending never drops a
gate or a restriction by leaving it out.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from orchestrator.definitions.load.amplifier import entries_in
from orchestrator.definitions.load.documents import Document, KeyPath
from orchestrator.definitions.load.models import TIERS
from orchestrator.definitions.load.sources import Source
from orchestrator.definitions.load.validation import shown
from orchestrator.definitions.problems import hint

MAX_BASES = 16

_GATE_LISTS = {"mode.verify", "steps.*.gates"}
_TIER_LISTS = {f"mode.tools.{tier}" for tier in TIERS}
_ADDING = {
    *_GATE_LISTS,
    *_TIER_LISTS,
    *("require", "mode.allowed_transitions", "mode.detours", "mode.on_activation_load_skills"),
    *(f"mode.contributes.{kind}" for kind in ("agents", "skills", "context")),
}
# Half of one schema and half of another would be neither.
_WHOLE = {"inputs.*", "steps.*.output"}


class _Part(NamedTuple):
    """A value, and where it was written. In a merged list or mapping, the items are parts too."""

    value: Any
    document: Document
    path: KeyPath


def read_extended(
    source: Source, read: Callable[[Source], Document], files: Sequence[Source], top: KeyPath = ()
) -> tuple[Document, list[Source]]:
    """A file laid over those that it extends, and all of these files, its own first.

    `files` are all those of its kind, in order of precedence. `extends` stands under `top`.
    """
    documents = [read(source)]
    while base := _base(documents, files, top):
        documents.append(read(base))
    sources = [document.source for document in documents]
    if len(documents) == 1:
        return documents[0], sources
    whole = _parts(documents[-1].data, documents[-1], ())
    for own in reversed(documents[:-1]):
        keys = whole.value[top[0]].value if top else whole.value
        keys.pop("name", None)
        if own.source.path.stem != whole.document.source.path.stem:
            keys.pop("shortcut", None)
        whole = _merge(whole, _parts(own.data, own, ()), ())
    (whole.value[top[0]].value if top else whole.value).pop("extends")
    merged = Document(source, documents[0].first_line, bases=sources[1:])
    merged.replaced = [each for document in documents for each in document.replaced]
    merged.data = _place(whole, merged, ())
    return merged, sources


def _base(documents: list[Document], files: Sequence[Source], top: KeyPath) -> Source | None:
    """The file that the last document extends."""
    document = documents[-1]
    keys = document.data.get(top[0]) if top and isinstance(document.data, dict) else document.data
    if not isinstance(keys, dict) and len(documents) > 1:
        raise document.at(*top).failure("bad-extends", "this has no keys, so it cannot be extended")
    if not isinstance(keys, dict) or "extends" not in keys:
        return None
    name, source, location = keys["extends"], document.source, document.at(*top, "extends")
    if not isinstance(name, str):
        raise location.failure("bad-extends", f"'extends' takes one name, not {shown(name)}")
    if name == source.path.stem and source in files:
        files = files[files.index(source) + 1 :]
    base = next((file for file in files if file.path.stem == name), None)
    if base is None:
        known = {file.path.stem for file in files} - {source.path.stem}
        other = "other " if name == source.path.stem else ""
        message = f"there is no {other}'{name}' to extend{hint(name, known)}"
        raise location.failure("bad-extends", message)
    if any(base == each.source for each in documents):
        message = f"{base.shown} extends this file in turn; remove 'extends' from one of them"
        raise location.failure("bad-extends", message)
    if len(documents) > MAX_BASES:
        raise location.failure("too-large", f"'extends' is chained past the limit of {MAX_BASES}")
    return base


def _parts(value: Any, document: Document, path: KeyPath) -> _Part:
    if isinstance(value, dict):
        value = {key: _parts(item, document, (*path, key)) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_parts(item, document, (*path, n)) for n, item in enumerate(value)]
    return _Part(value, document, path)


def _merge(base: _Part, own: _Part, path: KeyPath) -> _Part:
    named = len(path) > 1 and path[0] in ("steps", "inputs")
    place = ".".join(map(str, (path[0], "*", *path[2:]) if named else path))
    if own.value is None and (place in _ADDING or isinstance(base.value, dict)):
        return base  # a key with nothing under it gives no difference
    if place in _WHOLE or own.value == []:
        return own
    if isinstance(base.value, dict) and isinstance(own.value, dict):
        keys = _without_moved(base.value, own.value) if place == "mode.tools" else dict(base.value)
        for key, part in own.value.items():
            keys[key] = _merge(keys[key], part, (*path, key)) if key in keys else part
        return own._replace(value=keys)
    if place in _ADDING:
        return own._replace(value=_added(base, own, place))
    return own


def _without_moved(base: dict[str, _Part], own: dict[str, _Part]) -> dict[str, _Part]:
    """The base's tiers, less each entry to which the extension gives a tier."""
    moved = [item.value for tier in TIERS if tier in own for item in _items(own[tier], split=True)]
    return base | {
        tier: part._replace(value=[i for i in _items(part, split=True) if i.value not in moved])
        for tier, part in base.items()
        if tier in TIERS
    }


def _added(base: _Part, own: _Part, place: str) -> list[_Part]:
    split = place in _TIER_LISTS or place == "mode.allowed_transitions"
    items = list(_items(base, split=split))
    position = {name: number for number, item in enumerate(items) if (name := _name(item))}
    for item in _items(own, split=split):
        if (number := position.pop(_name(item), None)) is None:
            items.append(item)
        elif isinstance(item.value, dict):  # the same gate, with other options
            earlier = items[number].value if isinstance(items[number].value, dict) else {}
            items[number] = item._replace(value=earlier | item.value)
    return items


def _items(part: _Part, *, split: bool) -> Iterator[_Part]:
    """A list's items. A single value is a list of one, and with `split` commas separate it."""
    if isinstance(part.value, list):
        yield from part.value
    elif split and isinstance(part.value, str):
        yield from (part._replace(value=entry) for entry in entries_in(part.value))
    elif isinstance(part.value, dict) and part.path[-1] == "agents":
        message = "list the agents in the same form in both files: by name, or as keys"
        raise part.document.at(*part.path).failure("bad-extends", message)
    elif part.value is not None:
        yield part


def _name(item: _Part) -> str:
    """An entry's text, or a gate's name."""
    if isinstance(item.value, dict):
        item = item.value.get("name") or item.value.get("uses") or item
    return item.value if isinstance(item.value, str) else ""


def _place(part: _Part, merged: Document, path: KeyPath) -> Any:
    """The part's plain value. Its position is entered in `merged` under its new path."""
    document = part.document
    merged.origins[path] = document.source
    if part.path in document.values:
        merged.values[path] = document.values[part.path]
    if part.path in document.keys:
        merged.keys[path] = document.keys[part.path]
    merged.folded.update([path] if part.path in document.folded else ())
    merged.nulls.update([path] if part.path in document.nulls else ())
    if isinstance(part.value, dict):
        return {key: _place(item, merged, (*path, key)) for key, item in part.value.items()}
    if isinstance(part.value, list):
        return [_place(item, merged, (*path, n)) for n, item in enumerate(part.value)]
    return part.value
