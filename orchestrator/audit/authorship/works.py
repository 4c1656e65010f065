"""The sealed work that a repository's history has, or that a store knows of."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from orchestrator.audit.seals.finding import Patch, patch_of
from orchestrator.audit.seals.keys import Keys
from orchestrator.audit.seals.statement import Sealed
from orchestrator.audit.verifying.checker import MALFORMED
from orchestrator.engine.moves.statement import predicate_of
from orchestrator.errors import BadInput, Refused
from orchestrator.journal import events
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import Records
from orchestrator.worktree import seal_files
from orchestrator.worktree.blaming import Edit
from orchestrator.worktree.git import LARGE, Git

UNKNOWN = "?"  # in place of what a file was before
_ENTRY = re.compile(r"|\d{6} [0-9a-f]{40,64}")


@dataclass(frozen=True, eq=False)
class Work:
    sealed: Sealed
    patch: Patch
    commit: str | None  # the one that brought its seal, if one did
    content: bytes  # the seal as it was signed


class Works:
    """A seal is read whoever signed it. Its `row` then says whether to believe it."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def brought_by(self, edits: Sequence[Edit]) -> list[Work]:
        """In the order of these edits. A seal that is added again counts where it first came."""
        added = [edit for edit in edits if edit.after and seal_files.has_seal_path(edit.path)]
        blobs = self._git.stream([edit.after for edit in added])
        found: dict[str, Work] = {}
        for edit, (size, pieces) in zip(added, blobs, strict=True):
            for work in self._read(b"".join(pieces), edit.commit) if size <= LARGE else ():
                found.setdefault(work.sealed.run, work)
        return list(found.values())

    def on_disk(self) -> list[Work]:
        """Those that are not committed yet."""
        flags = ("-z", "--untracked-files=all", "--no-renames", "--ignored=matching")
        rows = self._git.line("status", "--porcelain", *flags, "--", seal_files.FOLDER).split("\0")
        files = (self._git.root / row[3:] for row in rows if seal_files.has_seal_path(row[3:]))
        plain = (file for file in files if file.is_file() and file.stat().st_size <= LARGE)
        return [work for file in plain for work in self._read(file.read_bytes(), None)]

    def recorded(self, records: Records, runs: Iterable[str]) -> list[Work]:
        seals = records.across(Filter(ids=frozenset(runs)), [events.RunSealed])
        contents = (json.dumps(event.data.get("envelope")).encode() for _, event in seals)
        return [work for content in contents for work in self._read(content, None)]

    def row(self, work: Work) -> dict[str, Any]:
        """What a seal alone says of its run."""
        try:
            trusted = bool(self._keys.open(work.content))
        except Refused:
            trusted = False
        return {**work.sealed.model_dump(include={"run", "workflow", "time"}), "trusted": trusted}

    @cached_property
    def _keys(self) -> Keys:
        """This machine's, and the signers that HEAD has."""
        keys = Keys()
        with suppress(BadInput):
            keys = Keys.own()
        keys.add_signers(self._git, self._git.entries(self._git.commit()))
        return keys

    def _read(self, content: bytes, commit: str | None) -> Iterator[Work]:
        try:
            sealed = Sealed.model_validate(predicate_of(json.loads(content)))
            # These go to git, and anyone may have written them.
            entries = chain(sealed.changes.values(), *(sealed.patch or {}).values())
            if not all(map(_ENTRY.fullmatch, entries)):
                return
            patch = patch_of(self._git, sealed)
        except MALFORMED:
            return
        if patch is None:  # with no base commit, an early seal still says what each file became
            patch = {path: (UNKNOWN, entry) for path, entry in sealed.changes.items()}
        yield Work(sealed, patch, commit, content)
