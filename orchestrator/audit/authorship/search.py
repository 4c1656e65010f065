"""The runs behind a commit or a path, from a store and from a repository's seals."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.audit.authorship.claims import Claims
from orchestrator.audit.authorship.works import Work, Works
from orchestrator.audit.text import seconds_between
from orchestrator.errors import BadInput
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import Records
from orchestrator.worktree import blaming, seal_files
from orchestrator.worktree.git import Git, content_id
from orchestrator.worktree.merging import Merger

_NEAREST = 20  # seals committed after a commit, any of which may be of a run that made it
_LAST_SECOND = 253_402_300_799  # of the year 9999; git allows later dates


class Found(NamedTuple):
    chosen: Filter  # narrowed to the runs that were found
    sealed: list[dict[str, Any]]  # those that only a seal tells of: run, workflow, time, trusted


def search(
    records: Records, chosen: Filter, here: Path, commit: str | None, path: str | None
) -> Found:
    """`here` is the repository to look in first."""
    git = _having(commit, here, records) if commit else Git(here)
    works, narrowed, sealed = Works(git), chosen, list[Work]()
    if commit:
        sealed = _of_commit(git, works, records, str(git.commit(commit)))
        narrowed = replace(chosen, ids=_both(chosen.ids, (work.sealed.run for work in sealed)))
    if path:
        path = posixpath.normpath(path)
        if not commit and (here / ".git").exists() and (head := git.commit()):
            sealed = works.brought_by(_of_other_runs(_seal_edits(here, head), records))
        below = "" if path == "." else f"{path}/"
        sealed = [work for work in sealed if any(f"{p}/".startswith(below) for p in work.patch)]
        narrowed = replace(narrowed, paths=frozenset([path]))
    # A seal can answer no other filter.
    if chosen not in (Filter(), Filter(workflow=chosen.workflow)):
        sealed = []
    named = frozenset(work.sealed.run for work in sealed)
    known = records.ids(Filter(ids=named))
    rows = [
        works.row(work)
        for work in sorted(sealed, key=lambda work: work.sealed.time, reverse=True)
        if work.sealed.run not in known and chosen.workflow in (None, work.sealed.workflow)
    ]
    return Found(narrowed, rows)


@lru_cache(maxsize=4)
def _seal_edits(root: Path, commit: str) -> list[blaming.Edit]:
    return blaming.edits(Git(root), commit, "--", seal_files.FOLDER)


def _of_other_runs(edits: list[blaming.Edit], records: Records) -> list[blaming.Edit]:
    """A seal is named after its run, and need not be read if the store has that run."""
    runs = [posixpath.basename(edit.path).removesuffix(".json") for edit in edits]
    known = records.ids(Filter(ids=frozenset(runs)))
    return [edit for edit, run in zip(edits, runs, strict=True) if run not in known]


def _both(ids: frozenset[str] | None, others: Iterable[str]) -> frozenset[str]:
    return frozenset(others) if ids is None else ids.intersection(others)


def _having(commit: str, here: Path, records: Records) -> Git:
    """This repository, or else one that a run was in."""
    if commit.isprintable():
        for root in (root for roots in (lambda: [here], records.roots) for root in roots()):
            if Path(root, ".git").exists() and (git := Git(Path(root))).commit(commit):
                return git
    raise BadInput(f"No repository here has a commit '{commit}'. Check the name, or fetch it.")


def _of_commit(git: Git, works: Works, records: Records, commit: str) -> list[Work]:
    """Those whose seal it brings, and those of which it has an edit. A merge has its branch's."""
    edits = blaming.edits(git, "--no-walk", "--diff-merges=first-parent", commit)
    brought = works.brought_by(edits)
    sealed = {path for work in brought for path in work.patch}
    by_path = {
        e.path: e for e in edits if not (e.path in sealed or seal_files.has_seal_path(e.path))
    }
    if not by_path:
        return brought
    tips = ("--branches", "--remotes", "HEAD", f"^{commit}")
    later = blaming.edits(git, "--ancestry-path", *tips, "--", seal_files.FOLDER)[:_NEAREST]
    parent = git.commit(f"{commit}^")
    just_before = blaming.edits(git, "--no-walk", parent) if parent else []
    if not all(seal_files.has_seal_path(edit.path) for edit in just_before):
        just_before = []  # their work came with them
    near = {work.sealed.run: work for work in works.brought_by([*just_before, *later])}
    made = int(git.line("log", "-1", "--no-show-signature", "--format=%ct", commit))
    known = _candidates(records, by_path.values(), made)
    unplaced = works.recorded(records, known - near.keys() - {work.sealed.run for work in brought})

    def has_whole_edit(work: Work) -> bool:
        return any(
            tuple(map(content_id, work.patch[path])) == (by_path[path].before, by_path[path].after)
            for path in by_path.keys() & work.patch.keys()
        )

    with Merger.beside(git) as merger:
        claims = Claims(git, merger, commit)

        def has_lines(work: Work) -> bool:
            paths = by_path.keys() & work.patch.keys()
            return any(source.commit == commit for p in paths for source in claims.of(work, p))

        unplaced.sort(key=lambda work: abs(_seconds(work.sealed.time) - made))
        likely = [*near.values(), *islice(unplaced, _NEAREST)]
        return brought + [
            work
            for work in (*near.values(), *unplaced)
            if has_whole_edit(work) or (work in likely and has_lines(work))
        ]


def _candidates(records: Records, edits: Collection[blaming.Edit], made: int) -> set[str]:
    """The runs that left a file as these edits do, and some that changed one at about that time."""
    time = datetime.fromtimestamp(min(made, _LAST_SECOND), UTC).strftime("%Y-%m-%dT%H:%M:%S")
    same_files = Filter(state="finished", paths=frozenset(edit.path for edit in edits))
    same_content = Filter(contents=frozenset((edit.path, edit.after) for edit in edits))
    return records.ids(same_content) | records.around(same_files, time, _NEAREST)


def _seconds(time: str) -> float:
    return seconds_between("1970-01-01T00:00:00Z", time)
