"""Modegate's blocks in .git/info/exclude, which keep `git add -A` from taking outside files.

Each worktree of a repository has a block. It outlasts its run, since the commit comes afterwards.
"""

import fcntl
import re
from collections.abc import Collection
from pathlib import Path

from orchestrator.worktree.git import Git
from orchestrator.worktree.leftovers import CACHES

_BEGIN = "# modegate: caches and gates' leftovers in worktree "
_LEFTOVERS, _END = "# leftovers; `git add -f` adds one\n", "# modegate: end\n"
_BLOCK = re.compile(rf"^{_BEGIN}([^\n]*)\n(.*?)^{_END}", re.MULTILINE | re.DOTALL)


def without_blocks(text: str) -> str:
    return _BLOCK.sub("", text)


def listed(git: Git) -> list[str]:
    """The leftovers in this worktree's block."""
    file = git.path("info/exclude")
    return _listed(_text(file), git.own_folder().name) if file.is_file() else []


def update(git: Git, leftovers: Collection[str], in_tree: Collection[str]) -> None:
    """Lists these leftovers, beside the earlier ones that are still there and not `in_tree`."""
    file, name = git.path("info/exclude"), git.own_folder().name
    file.parent.mkdir(exist_ok=True)
    (folder := file.parent.parent / "modegate").mkdir(exist_ok=True)
    with open(folder / "exclude.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = _text(file) if file.exists() else ""
        earlier = (p for p in _listed(before, name) if p not in in_tree and (git.root / p).exists())
        lines = [f"{_pattern(path)}\n" for path in sorted({*earlier, *leftovers})]
        caches = "".join(f"{pattern}\n" for pattern in CACHES)
        block = "".join([_BEGIN, name, "\n", caches, _LEFTOVERS, *lines, _END])
        after = _BLOCK.sub(lambda found: block if found[1] == name else found[0], before)
        if block not in after:
            after += block if after.endswith("\n") or not after else f"\n{block}"
        if after != before:
            draft = (target := file.resolve()).with_name("exclude.modegate")
            draft.write_bytes(after.encode("utf-8", "surrogateescape"))
            draft.replace(target)


def _listed(text: str, name: str) -> list[str]:
    body = "".join(found[2] for found in _BLOCK.finditer(text) if found[1] == name)
    lines = body.partition(_LEFTOVERS)[2].split("\n")[:-1]
    return [re.sub(r"\\(.)", r"\1", line[1:]) for line in lines]


def _pattern(path: str) -> str:
    """A line cannot hold a line break, so any character stands for one."""
    return "/" + re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))


def _text(file: Path) -> str:
    return file.read_bytes().decode("utf-8", "surrogateescape")
