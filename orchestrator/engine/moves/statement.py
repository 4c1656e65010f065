"""What a seal states: an in-toto Statement about the tree that was judged. See docs/seals.md."""

import json
from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from orchestrator.definitions.artifacts import Plan
from orchestrator.journal.chain import now
from orchestrator.worktree import committed
from orchestrator.worktree.git import GITLINK, Entries, differing
from orchestrator.worktree.seal_files import PAYLOAD_TYPE as PAYLOAD_TYPE
from orchestrator.worktree.seal_files import PREDICATE_TYPE as PREDICATE_TYPE
from orchestrator.worktree.tree import MAX_LISTED, Worktree
from orchestrator.worktree.unlisted import folders_of

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
FORMAT = 1
# Claude Code writes this when a person grants a permission, and keeps it out of git.
_PERSONAL_SETTINGS = ".claude/settings.local.json"

Rows = Sequence[Mapping[str, Any]]


def statement(
    *,
    worktree: Worktree,
    run: str,
    workflow: str,
    definitions: str,
    file_digests: Mapping[str, str],
    tree: str,
    base_tree: str,
    base_commit: str | None,
    dirty: Sequence[str],
    gates: Rows,
    skips: Rows,
    waivers: Rows,
    approvers: Rows,
    head: Mapping[str, Any],
    plan: Plan | None = None,
    local_files: Sequence[str] = (),
) -> dict[str, Any]:
    """An in-toto Statement whose subject is the git tree that a commit of `tree` would have."""
    edited = worktree.changes(base_tree, tree)
    touched = {*edited, *folders_of(edited)}
    nested, as_committed = worktree.listing().nested, _committer(worktree, edited)
    files = as_committed(tree)
    opened = [folder for folder in nested if folder not in files]
    original = worktree.counted(worktree.history.entries(base_commit))
    base = committed.expanded(worktree.history, original, opened, worktree.exact)
    paths, algorithm = differing(base, files), committed.algorithm_of(tree)
    unlisted = _too_many_to_list([path for path in paths if path not in touched])
    changes = {path: files.get(path, "") for path in paths if path not in unlisted}
    subject = committed.tree_id(files, algorithm)
    bulk = None
    if unlisted:
        without = {p: e for p, e in (files | {p: base.get(p, "") for p in unlisted}).items() if e}
        bulk = {"files": len(unlisted), "tree_without": committed.tree_id(without, algorithm)}
    # The run's first event names a large new folder in place of its files.
    named = set(dirty)
    dirty = [p for p in changes if p in named or any(f"{f}/" in named for f in folders_of([p]))]
    # Git does not convert a file that it already has.
    unconverted = dict(worktree.entries(base_tree).items() & original.items())
    began = as_committed(base_tree) | {p: unconverted[p] for p in edited if p in unconverted}
    units = plan.units if plan else []
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": "tree", "digest": {"gitTree": subject}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "format": FORMAT,
            "run": run,
            "workflow": workflow,
            "time": now(),
            "definitions": definitions,
            "file_digests": dict(file_digests),
            "tree": tree,
            "base_commit": base_commit,
            "exact": worktree.exact,
            "dirty": dirty,
            "unlisted": bulk,
            "local_files": list(local_files),
            "changes": changes,
            "patch": _patch(worktree, original, began, files, algorithm),
            "alternatives": _alternatives(worktree, tree, changes, base, touched),
            "open_submodules": opened,
            "removes_tests": [test for unit in units for test in unit.removes_tests],
            "gates": list(gates),
            "skips": list(skips),
            "waivers": list(waivers),
            "approvers": list(approvers),
            "journal": dict(head),
        },
    }


def committed_tree(worktree: Worktree, base_tree: str, tree: str) -> str:
    """The subject that a seal of `tree` would have."""
    files = _committer(worktree, worktree.changes(base_tree, tree))(tree)
    return committed.tree_id(files, committed.algorithm_of(tree))


def _committer(worktree: Worktree, edited: Mapping[str, str]) -> Callable[[str], Entries]:
    """What gives the entries that a commit of a tree would have."""
    touched, outside = {*edited, *folders_of(edited)}, worktree.untracked_leftovers()
    untouched = [folder for folder in worktree.listing().nested if folder not in touched]

    def as_committed(tree: str) -> Entries:
        entries = worktree.counted(worktree.as_committed(tree, untouched))
        return {path: entry for path, entry in entries.items() if path not in outside}

    return as_committed


def predicate_of(envelope: Mapping[str, Any]) -> dict[str, Any]:
    """What a seal states, with no check of its signature."""
    return dict(json.loads(b64decode(envelope["payload"]))["predicate"])


def _patch(
    worktree: Worktree, original: Entries, began: Entries, files: Entries, algorithm: str
) -> dict[str, list[str]]:
    """What the gates judged: each entry before and after. It holds without the base commit."""
    nested = worktree.listing().nested
    submodules = {path: entry for path, entry in original.items() if entry.startswith(GITLINK)}
    unfolded = committed.expanded(worktree.history, submodules, nested, worktree.exact)
    clean = committed.folded(unfolded, nested, algorithm)
    before = committed.folded(began, {*nested, *submodules}, algorithm)
    after = committed.folded(files, nested, algorithm)
    for path, entry in submodules.items():
        removed = path not in nested and before.get(path, "").startswith(committed.FOLDER)
        if removed or before.get(path) == clean[path]:
            before[path] = entry
    paths = (path for path in differing(before, after) if path != _PERSONAL_SETTINGS)
    return {path: [before.get(path, ""), after.get(path, "")] for path in paths}


def _alternatives(
    worktree: Worktree, tree: str, changes: Entries, base: Entries, touched: set[str]
) -> dict[str, list[str]]:
    """What else a commit may hold at a path, in place of the sealed entry."""
    found: dict[str, list[str]] = {}
    on_disk = worktree.entries(tree)
    for path, entry in changes.items():
        if path not in touched or path == _PERSONAL_SETTINGS:
            found[path] = [base.get(path, "")]  # the user's own work, which may stay uncommitted
        elif on_disk.get(path, entry) != entry:
            found[path] = [on_disk[path]]  # git does not convert every file that it could
    return found


def _too_many_to_list(untouched: Sequence[str]) -> set[str]:
    """Of the files that the run found uncommitted and left alone, those of the largest folders."""
    folders = {path: path.partition("/")[0] if "/" in path else "" for path in untouched}
    listed, room = set(), MAX_LISTED
    for folder, size in sorted(Counter(folders.values()).items(), key=lambda item: item[1]):
        if (room := room - size) >= 0:
            listed.add(folder)
    return {p for p, f in folders.items() if f not in listed and p != _PERSONAL_SETTINGS}
