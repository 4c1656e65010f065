"""The terms by which runs are searched, so that a search reads only the runs that it finds.

Both stores have two derived tables. A trigger puts every new run in `unindexed`, whichever version
writes it, and a run leaves once it has closed and its rows are in `terms`. A search works out the
terms of unindexed runs as it goes. So its answer is the same however far indexing has got, and in
a store that has neither table.
"""

import hashlib
import json
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from orchestrator.journal import events
from orchestrator.journal.filters import of_types
from orchestrator.journal.home import folder_of
from orchestrator.journal.typed import TypedEvent

PATH, CONTENT, PLACE, WORKFLOW = "path", "content", "place", "workflow"
BATCH = 200  # runs indexed in one transaction
_MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

Query = Callable[..., Iterable[Any]]


class Term(NamedTuple):
    kind: str
    key: str
    run: str


class Place(NamedTuple):
    root: str
    folder: str
    remote: str | None


def key(*parts: object) -> str:
    """A digest, which either database can index whatever the text's length and characters."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def last_data(type: type[TypedEvent], run: str) -> str:
    """A subquery. `+ 0` keeps it from walking back through the whole run."""
    which = of_types([type])
    return f"(SELECT data FROM events WHERE {which} AND run = {run} ORDER BY seq + 0 DESC LIMIT 1)"


def field_of(data: str | None, name: str) -> str | None:
    with suppress(*_MALFORMED):  # verification reports it
        return str(json.loads(data)[name]) if data else None
    return None


def places(query: Query, runs: str, *values: object) -> Iterator[tuple[str, Place]]:
    """Here and below, `runs` is the SQL that follows FROM, and calls its table `r`."""
    sql = f"SELECT id, root, {last_data(events.RemoteNoted, 'r.id')} FROM {runs}"
    for run, root, noted in query(sql, *values):
        yield run, Place(root, folder_of(run, root), field_of(noted, "address"))


def of_changes(query: Query, runs: str, *values: object) -> Iterator[Term]:
    """Each file that a run changed, each folder above one, and what its seal says each became."""
    columns = ", ".join(last_data(type, "r.id") for type in (events.ChangeNoted, events.RunSealed))
    for run, noted, sealed in query(f"SELECT id, {columns} FROM {runs}", *values):
        contents = _contents(sealed)
        paths = {*contents, *_noted_paths(noted)}
        for path in list(paths):
            while path != "." and (path := path.rpartition("/")[0] or ".") not in paths:
                paths.add(path)
        yield from (Term(PATH, key(path), run) for path in paths)
        yield from (Term(CONTENT, key(*pair), run) for pair in contents.items())


def of_runs(query: Query, runs: str, *values: object) -> list[Term]:
    named = query(f"SELECT id, workflow FROM {runs}", *values)
    return [
        *(Term(WORKFLOW, key(workflow), run) for run, workflow in named),
        *(Term(PLACE, key(*place), run) for run, place in places(query, runs, *values)),
        *of_changes(query, runs, *values),
    ]


def _noted_paths(noted: str | None) -> list[str]:
    with suppress(*_MALFORMED):
        return [str(file["path"]) for file in json.loads(noted)["files"]] if noted else []
    return []


def _contents(sealed: str | None) -> dict[str, str]:
    """By path, the id of a blob, or "" for a deletion. A seal of 0.1.0 has no `patch`."""
    with suppress(*_MALFORMED):
        if sealed:
            stated = json.loads(b64decode(json.loads(sealed)["envelope"]["payload"]))["predicate"]
            patch = stated.get("patch")
            entries = stated["changes"] if patch is None else {p: patch[p][1] for p in patch}
            return {path: entry.partition(" ")[2] for path, entry in entries.items()}
    return {}
