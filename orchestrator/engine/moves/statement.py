"""What a seal states: an in-toto Statement about the tree that was judged. See docs/seals.md."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from orchestrator.definitions.artifacts import Plan
from orchestrator.worktree import committed
from orchestrator.worktree.git import Entries, Git, differing
from orchestrator.worktree.leftovers import is_source
from orchestrator.worktree.tree import Worktree

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:modegate:seal:v1"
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
) -> dict[str, Any]:
    """An in-toto Statement whose subject is the git tree that a commit of `tree` would have."""
    edited = worktree.changes(base_tree, tree)
    touched = {*edited, *(str(folder) for p in edited for folder in PurePosixPath(p).parents)}
    nested = worktree.listing().nested
    files = worktree.as_committed(tree, [folder for folder in nested if folder not in touched])
    opened = [folder for folder in nested if folder not in files]
    git = Git(worktree.root)
    base = committed.expanded(git, committed.counted(git.entries(base_commit)), opened)
    changes = {path: files.get(path, "") for path in differing(base, files)}
    subject = committed.tree_id(files, committed.algorithm_of(tree))
    units = plan.units if plan else []
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": "tree", "digest": {"gitTree": subject}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "format": FORMAT,
            "run": run,
            "workflow": workflow,
            "definitions": definitions,
            "file_digests": dict(file_digests),
            "tree": tree,
            "base_commit": base_commit,
            "dirty": list(dirty),
            "changes": changes,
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
    for path in worktree.leftovers:
        file = worktree.root / path
        if file.is_file() and not file.is_symlink() and not is_source(path):
            id_ = committed.object_id("blob", file.read_bytes(), committed.algorithm_of(tree))
            found.setdefault(path, []).append(f"100644 {id_}")
    return found
