"""Finds the files that a change has begun to rely on, going by their names."""

import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from orchestrator.worktree.git import LARGE, content_id
from orchestrator.worktree.leftovers import is_prose, is_source
from orchestrator.worktree.tree import Worktree
from orchestrator.worktree.unlisted import folders_of

_WORD = re.compile(r"\w+")
_IMPORTED_AS_FOLDER = ("__init__", "index", "mod")


def newly_named(worktree: Worktree, base_tree: str, tree: str, paths: Collection[str]) -> set[str]:
    """Those of `paths` that the change's added lines name, and no source file of the base does.

    What the base names is part of how the project is set up, such as a file that an install writes.
    """
    if not paths or tree == base_tree:
        return set()
    added = worktree.added_lines(base_tree, tree)
    texts = [
        "\n".join(lines.values())
        for path, lines in added.items()
        if not (is_prose(path) or path.endswith(".gitignore"))
    ]
    words = {word[0] for text in texts for word in _WORD.finditer(text)}
    others = worktree.entries(tree).keys() - set(paths)
    folders, named = folders_of(others), dict[tuple[str, ...], set[str]]()
    for path in paths:
        for name in _names(path, folders):
            if (own := _WORD.findall(" ".join(name))) and words.issuperset(own):
                named.setdefault(name, set()).add(path)
    new = [name for name in named if any(_is_in(text, name) for text in texts)]
    for text in _sources(worktree, base_tree, tree, set(paths)) if new else ():
        if not (new := [name for name in new if not _is_in(text, name)]):
            break
    return {path for name in new for path in named[name]}


def _names(path: str, folders: Collection[str]) -> Iterator[tuple[str, ...]]:
    """How code refers to a file. With a folder that the tree lacks, even a common name is new."""
    folder, name = posixpath.split(path)
    if is_source(path):
        name = posixpath.splitext(name)[0]
        if name in _IMPORTED_AS_FOLDER and folder and folder not in folders:
            folder, name = posixpath.split(folder)
    yield (name,)
    if folder and folder not in folders:
        yield (posixpath.basename(folder), name)


def _is_in(text: str, name: tuple[str, ...]) -> bool:
    pattern = r"(?:\W{1,6}| import )".join(map(re.escape, name))
    return name[-1] in text and re.search(rf"(?<!\w){pattern}(?!\w)", text) is not None


def _sources(worktree: Worktree, base_tree: str, tree: str, skipped: set[str]) -> Iterator[str]:
    """The base's code and settings. The unchanged are read from disk: a clone may be partial."""
    changed, entries = worktree.changes(base_tree, tree), worktree.entries(base_tree)
    paths = [p for p in entries if p not in skipped and is_source(p) and entries[p][:3] == "100"]
    for path in (path for path in paths if path not in changed):
        with suppress(OSError), open(worktree.root / path, "rb") as stream:
            yield stream.read(LARGE).decode(errors="replace")
    sizes = worktree.sizes(entries[path] for path in paths if path in changed)
    for _, pieces in worktree.reader.stream([content_id(e) for e in sizes if sizes[e] <= LARGE]):
        yield b"".join(pieces).decode(errors="replace")
