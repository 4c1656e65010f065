"""Carries a change onto other files. This is the one definition of "the same patch"."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from orchestrator.worktree.committed import algorithm_of, object_id
from orchestrator.worktree.git import LARGE, Entries, Git, content_id, differing
from orchestrator.worktree.unlisted import folders_of

_CONFLICTS = range(1, 128)  # `git merge-file` exits with their number
_BINARY = 255


class Replayed(NamedTuple):
    entries: Entries  # a path with a conflict is as it was in `onto`
    conflicts: list[str]
    merged: dict[str, bytes]  # the content of each merged file, by its id; git has not stored it


def replay(git: Git, before: Entries, after: Entries, onto: Entries) -> Replayed:
    """Applies the change from `before` to `after` to `onto`, by a three-way merge of each file.

    A rename is a deletion and an addition, so it conflicts with an edit on the other side.
    """
    entries, conflicts, merged = dict(onto), [], {}
    for path in differing(before, after):
        old, new, theirs = (side.get(path, "") for side in (before, after, onto))
        if theirs in (old, new):
            entries[path] = new
        elif result := _merge(git, old, new, theirs):
            entries[path], blobs = result
            merged.update(blobs)
        else:
            conflicts.append(path)
    entries = {path: entry for path, entry in entries.items() if entry}
    # One side may have put a file where the other has a folder.
    for name in folders_of(entries).intersection(entries):
        for path in [p for p in entries if p not in onto and f"{p}/".startswith(f"{name}/")]:
            del entries[path]
            conflicts.append(path)
    return Replayed(entries, sorted(conflicts), merged)


def _merge(git: Git, old: str, new: str, theirs: str) -> tuple[str, dict[str, bytes]] | None:
    """The merged entry and any new content, or None if the two sides conflict."""
    if not all(entry.startswith("100") for entry in (old, new, theirs)):
        return None
    mode = theirs[:6] if new[:6] == old[:6] else new[:6]
    old, new, theirs = map(content_id, (old, new, theirs))
    if old in (new, theirs) or new == theirs:
        return f"{mode} {theirs if new == old else new}", {}
    ids = [new, old, theirs]
    if max(git.sizes(ids)) > LARGE:
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("new", "old", "theirs")]
        for file, content in zip(files, git.blobs(ids), strict=True):
            file.write_bytes(content)
        if git.status("merge-file", "--quiet", *map(str, files), ok=(0, *_CONFLICTS, _BINARY)):
            return None
        content = files[0].read_bytes()
    id_ = object_id("blob", content, algorithm_of(old))
    return f"{mode} {id_}", {id_: content}
