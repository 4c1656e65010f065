"""The runs behind a commit or a path, from a store and from a repository's seals."""

import posixpath
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.audit.authorship.claims import Claims
from orchestrator.audit.authorship.paths import runs_that_changed
from orchestrator.audit.authorship.works import Work, Works
from orchestrator.audit.text import seconds_between
from orchestrator.errors import BadInput
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import Records
from orchestrator.worktree import blaming, seal_files
from orchestrator.worktree.git import Git, content_id
from orchestrator.worktree.merging import Merger

_NEAREST = 20  # seals committed after a commit, any of which may be of a run that made it


class Found(NamedTuple):
    chosen: Filter  # narrowed to the runs that were found
    sealed: list[dict[str, Any]]  # those that only a seal tells of: run, workflow, time, trusted


def search(
    records: Records, chosen: Filter, here: Path, commit: str | None, path: str | None
) -> Found:
    """`here` is the repository to look in first."""
    git = _having(commit, here, records) if commit else Git(here)
    works, ids, sealed = Works(git), chosen.ids, list[Work]()
    if commit:
        sealed = _of_commit(git, works, records, str(git.commit(commit)))
        ids = _both(ids, (work.sealed.run for work in sealed))
    if path:
        path = posixpath.normpath(path)
        if not commit and (here / ".git").exists() and git.commit():
            sealed = works.brought_by(blaming.edits(git, "HEAD", "--", seal_files.FOLDER))
        below = "" if path == "." else f"{path}/"
        sealed = [work for work in sealed if any(f"{p}/".startswith(below) for p in work.patch)]
        ids = _both(ids, runs_that_changed(records, path))
    # A seal can answer no other filter.
    if chosen not in (Filter(), Filter(workflow=chosen.workflow)):
        sealed = []
    named = frozenset(work.sealed.run for work in sealed)
    known = records.heads(Filter(ids=named))
    rows = [
        works.row(work)
        for work in sorted(sealed, key=lambda work: work.sealed.time, reverse=True)
        if work.sealed.run not in known and chosen.workflow in (None, work.sealed.workflow)
    ]
    return Found(replace(chosen, ids=ids), rows)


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
    known = {run for path in by_path for run in runs_that_changed(records, path)}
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

        made = git.line("log", "-1", "--no-show-signature", "--format=%ct", commit)
        unplaced.sort(key=lambda work: abs(_seconds(work.sealed.time) - int(made)))
        likely = [*near.values(), *islice(unplaced, _NEAREST)]
        return brought + [
            work
            for work in (*near.values(), *unplaced)
            if has_whole_edit(work) or (work in likely and has_lines(work))
        ]


def _seconds(time: str) -> float:
    return seconds_between("1970-01-01T00:00:00Z", time)
