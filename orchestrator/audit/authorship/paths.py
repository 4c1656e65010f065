"""Which runs of a store changed a path.

The answer comes from an index in memory, so that a server reads each run once and not for every
search. Neither store needs a table for it.
"""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from threading import Lock

from orchestrator.audit.verifying.checker import MALFORMED
from orchestrator.engine.moves.statement import predicate_of
from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import Records
from orchestrator.worktree.unlisted import folders_of


class _Index:
    def __init__(self) -> None:
        self.stamp: str | None = None
        self.heads: dict[str, str] = {}
        self.paths: dict[str, set[str]] = {}  # by run, with their folders
        self.runs: dict[str, set[str]] = {}  # by path

    def catch_up(self, records: Records) -> None:
        if (stamp := records.stamp()) == self.stamp:
            return
        heads = records.heads(Filter())
        changed = frozenset(run for run, _ in heads.items() ^ self.heads.items())
        for run in changed:
            for path in self.paths.pop(run, ()):
                self.runs[path].discard(run)
        # The records of 0.1.0 name their files only in the seal.
        for type in (events.ChangeNoted, events.RunSealed):
            rows = records.across(Filter(ids=changed.difference(self.paths)), [type])
            for run, group in groupby(rows, key=lambda row: row[0]):
                *_, (_, last) = group
                files = list(_files(last))
                self.paths[run] = {*files, *folders_of(files), *(["."] if files else [])}
                for path in self.paths[run]:
                    self.runs.setdefault(path, set()).add(run)
        self.stamp, self.heads = stamp, heads


_indexes: dict[str, _Index] = {}
_lock = Lock()


def runs_that_changed(records: Records, path: str) -> set[str]:
    """`path` is a file or a folder, from the repository's top, as `posixpath.normpath` has it."""
    with _lock:
        index = _indexes.setdefault(records.name, _Index())
        index.catch_up(records)
        return set(index.runs.get(path, ()))


def _files(event: Event) -> Iterable[str]:
    with suppress(*MALFORMED):
        if isinstance(event, events.ChangeNoted):
            return [str(file["path"]) for file in event.files]
        if isinstance(event, events.RunSealed):
            sealed = predicate_of(event.envelope)
            return [str(path) for path in sealed.get("patch") or sealed["changes"]]
    return []
