"""What a JSON Schema says of a value's type and fields, and the slips in one.

The empty schema stands for a value of which nothing is known. The libraries are imported where
they are used, because they are slow to load and most workflows have no schema.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from orchestrator.definitions.language.values import KINDS, type_of
from orchestrator.definitions.load.documents import MAX_DEPTH, KeyPath
from orchestrator.definitions.problems import hint, nearest
from orchestrator.journal.snapshot import Schema

_NOTES = (
    "$schema $comment $defs $anchor definitions title description default examples deprecated "
    "readOnly writeOnly then else minContains maxContains contentEncoding contentMediaType"
)
_TYPES = (*KINDS, "integer")
_OTHER_WORDS = {"str": "string", "text": "string", "int": "integer", "float": "number"}
_OTHER_WORDS |= {"bool": "boolean", "list": "array", "dict": "object", "map": "object"}
# With one of these, an object may have fields that `properties` does not list.
_MORE_FIELDS = ("allOf", "anyOf", "oneOf", "if", "patternProperties", "dependentSchemas", "$ref")

Slip = tuple[KeyPath, str]


@lru_cache(maxsize=256)
def _slips(text: str) -> list[Slip]:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    schema = json.loads(text)
    keywords = {*Draft202012Validator.VALIDATORS, *_NOTES.split()} - {"$dynamicRef"}
    meta = Draft202012Validator(Draft202012Validator.META_SCHEMA, registry=Registry())
    if error := next(iter(meta.iter_errors(schema)), None):
        path = tuple(error.absolute_path)
        if path[-1:] == ("type",):
            meant = _OTHER_WORDS.get(str(error.instance), str(error.instance))
            return [(path, f"there is no type '{error.instance}'{hint(meant, _TYPES)}")]
        if path[-1:] == ("required",) and isinstance(error.instance, bool):
            fix = "an input is required unless it has a default"
            return [(path, f"'required' lists the fields that an object must have; {fix}")]
        if path[-2:-1] == ("properties",) and isinstance(error.instance, str):
            return [(path, f"a field takes a schema; write {{type: {error.instance}}}")]
        return [(path, f"this is not a JSON Schema: {error.message[:200]}")]
    paths = dict(_paths(schema, ()))
    return [
        ((*paths[id(part)], *keys), message)
        for part in _parts(schema)
        for keys, message in _own_slips(part, schema, keywords)
    ]


def slips(schema: Schema) -> list[Slip]:
    """What is wrong with a schema, and at which key. A misspelt keyword would check nothing."""
    return _slips(json.dumps(schema))


def _parts(schema: Any) -> Iterator[Schema]:
    from referencing.jsonschema import DRAFT202012

    if isinstance(schema, dict):
        yield schema
        for part in DRAFT202012.subresources_of(schema):
            yield from _parts(part)


def _paths(value: Any, path: KeyPath) -> Iterator[tuple[int, KeyPath]]:
    if isinstance(value, dict | list):
        yield id(value), path
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(inner, (*path, key))


def _own_slips(part: Schema, root: Schema, keywords: set[str]) -> Iterator[Slip]:
    for key in part:
        if key not in keywords and not key.startswith("x-"):
            meant = nearest(key, keywords, cutoff=0.75)
            fix = f"did you mean '{meant}'?" if meant else "list fields under 'properties'"
            yield (key,), f"'{key}' is not a keyword that a schema can have here; {fix}"
    if "$ref" in part and not _resolves(part, root):
        fix = "it can point only into this schema, as '#/$defs/NAME' does"
        yield ("$ref",), f"'{part['$ref']}' leads nowhere; {fix}"
    for pattern in [*part.get("patternProperties", ()), part.get("pattern", "")]:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            yield ("pattern",), f"'{pattern}' is not a regular expression: {error}"


def _resolves(part: Any, root: Schema) -> bool:
    """Whether a chain of references ends at a schema."""
    for _ in range(MAX_DEPTH):
        if not (isinstance(part, dict) and "$ref" in part):
            return part is not None
        part = _target(part, root)
    return False


def _target(part: Schema, root: Schema) -> Any:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
    try:
        found = resolver.lookup(part["$ref"]).contents if part["$ref"][:1] == "#" else None
    except (Unresolvable, ValueError, TypeError):
        return None
    # A pointer can lead to any value, such as a default, and only a schema will do.
    is_schema = isinstance(found, bool) or any(found is each for each in _parts(root))
    return found if is_schema else None


class Type:
    """A part of a sound schema. `root` is the whole, which its references point into."""

    def __init__(self, schema: Any = None, root: Schema | None = None) -> None:
        self.root = root or schema
        if isinstance(schema, dict) and schema.keys() - _NOTES.split() == {"$ref"}:
            schema = _target(schema, self.root)
        self.schema: Schema = schema if isinstance(schema, dict) else {}

    @property
    def choices(self) -> list[Any] | None:
        """Every value that it can have, if the schema lists them."""
        return [self.schema["const"]] if "const" in self.schema else self.schema.get("enum")

    @property
    def kinds(self) -> set[str]:
        if self.choices is not None:
            return set(map(type_of, self.choices))
        implied = "object" if "properties" in self.schema else list(KINDS)
        named = self.schema.get("type", "array" if "items" in self.schema else implied)
        names = [named] if isinstance(named, str) else named
        return {"number" if name == "integer" else name for name in names}

    def is_one_of(self, *kinds: str) -> bool:
        """Whether it is, or nothing is known of it. An author may have ruled out null by a test."""
        known = self.kinds - {"null"}
        return len(self.kinds) == len(KINDS) or bool(known and known <= {*kinds})

    @property
    def fields(self) -> list[str]:
        return [*self.schema.get("properties", ()), *self.schema.get("required", ())]

    def field(self, name: str) -> "Type | None":
        """A field's type, or None if the schema lists the fields and this is not among them."""
        more = self.schema.get("additionalProperties", not self.schema.get("properties"))
        if name in self.fields or self._is_partial:
            return Type(self.schema.get("properties", {}).get(name), self.root)
        return None if more is False else Type(more, self.root)

    def may_lack(self, name: str) -> bool:
        optional = name in self.fields and name not in self.schema.get("required", ())
        return optional and not self._is_partial

    def element(self) -> "Type":
        return Type(None if "prefixItems" in self.schema else self.schema.get("items"), self.root)

    def listed(self) -> "Type":
        return Type({"type": "array", "items": self.schema}, self.root)

    def either(self, other: "Type") -> "Type":
        if self.choices is not None and other.choices is not None:
            return Type({"enum": [*self.choices, *other.choices]})
        if self.choices is None and other.kinds <= self.kinds:
            return self
        return Type({"type": sorted(self.kinds | other.kinds)})

    def __str__(self) -> str:
        return " or ".join(KINDS[kind] for kind in sorted(self.kinds))

    @property
    def _is_partial(self) -> bool:
        return any(key in self.schema for key in _MORE_FIELDS)
