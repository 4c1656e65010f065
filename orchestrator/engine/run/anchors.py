"""An open run's anchor: how its worktree is recognised under any name, without the journal.

There are two signs, so that removing one frees nobody. The folder's identity survives a rename.
A tag, an empty file in the worktree's git folder, also survives a move to another file system.
"""

from __future__ import annotations

import json
import os

from orchestrator.worktree import roots
from orchestrator.worktree.identity import identity_of, likely_places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

# A folder's claim to a run is the sum of these. A copy of the worktree has only the last.
_SAME_FOLDER, _SAME_TAG, _TAGGED = 2, 2, 1
_REMEMBERED = 32


class Anchor:
    def __init__(self, home: str, run: str) -> None:
        self.run = run
        self._file = os.path.join(home, "anchors", run)
        # A hard link to the tag. Its link count says whether the original still exists somewhere.
        self._witness = self._file + ".tag"
        try:
            with open(self._file, "rb") as file:
                saved = json.load(file)
        except (OSError, ValueError):
            saved = {}
        self.roots: list[str] = saved.get("roots", [])  # every path it has had, the latest last
        self.displaced: bool = saved.get("displaced", False)  # another folder has taken that path
        self._known: list[str] = saved.get("known", [])  # identities of its folders and tags

    def fix(self, root: str) -> None:
        """Take `root` as the run's worktree from now on."""
        tag = self._tag(root)
        os.makedirs(os.path.dirname(self._file), exist_ok=True)
        _remove(self._witness)
        if tag:
            try:
                open(tag, "ab").close()
                os.link(tag, self._witness)
            except OSError:
                pass  # a read-only repository, or one on another file system than the state
        found = filter(None, (identity_of(root), tag and identity_of(tag)))
        self._known = list(dict.fromkeys([*self._known, *found]))[-_REMEMBERED:]
        self.roots = [*(path for path in self.roots if path != root), root][-_REMEMBERED:]
        self.save(displaced=False)

    def save(self, *, displaced: bool) -> None:
        self.displaced = displaced
        with open(self._file + ".new", "w") as file:
            json.dump({"roots": self.roots, "displaced": displaced, "known": self._known}, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(self._file + ".new", self._file)

    def remove(self) -> None:
        for path in (*map(self._tag, self.roots), self._witness, self._file):
            if path:
                _remove(path)

    def is_at(self, root: str) -> bool:
        """Whether both signs are at `root`, as they were left. It is the usual case, and quick."""
        if self.displaced or self.roots[-1:] != [root] or os.path.realpath(root) != root:
            return False
        if tag := self._tag(root):
            return self._has_known_inode(root) and self._has_known_inode(tag)
        return identity_of(root) in self._known

    def locate(self, root: str, folders: Iterable[str]) -> str | None:
        """Where the worktree that was at `root` is now, if that can be told.

        `folders` are where somebody is working. A copy counts only there, and only once the
        original is gone, which is what a move to another file system looks like.
        """
        held = self._claim(root, at_root=True) if os.path.realpath(root) == root else 0
        if held and self.has_been(identity_of(root)):
            # It has not moved. But if it is a copy that stood in, the original takes over again.
            originals = (f for f in folders if roots.in_git(f) and self._claim(f) >= _SAME_FOLDER)
            return min([root, *originals], key=self._seniority)
        likely = filter(self._has_known_inode, likely_places(root))
        claims = {f: self._claim(f) for f in [os.path.realpath(root), *folders, *likely]}
        best = max(claims, key=claims.__getitem__)
        if claims[best] > max(held, _TAGGED if self._original_exists() else 0):
            return best
        return root if held else None

    def has_come_to(self, folders: Sequence[str]) -> bool:
        """Whether the worktree is one of these folders, and is not yet known to be."""
        if not self.roots or (self.roots[-1] in folders and not self.displaced):
            return False
        return self.locate(self.roots[-1], folders) in folders

    def has_been(self, identity: str | None) -> bool:
        return identity in self._known

    def former_root(self, folder: str) -> str | None:
        """The earlier path of the worktree that `folder` lies in, if any."""
        holding = (path for path in self.roots[:-1] if (folder + os.sep).startswith(path + os.sep))
        return max(holding, key=len, default=None)

    def _claim(self, folder: str, *, at_root: bool = False) -> int:
        points, tag, identity = 0, self._tag(folder), identity_of(folder) or ""
        if tag and (tag_identity := identity_of(tag)):
            points = _TAGGED + _SAME_TAG * self.has_been(tag_identity)
        # With no time of birth, an inode alone may be that of a later, unrelated folder.
        if self.has_been(identity) and (points or at_root or not identity.endswith(":")):
            return points + _SAME_FOLDER
        if at_root and not tag and self._has_known_inode(folder):
            return _TAGGED  # an overlay file system gives a folder a new birth at its first write
        return points

    def _seniority(self, folder: str) -> int:
        """Lower for a folder that had the run earlier."""
        identity = identity_of(folder)
        return self._known.index(identity) if identity in self._known else len(self._known)

    def _tag(self, folder: str) -> str | None:
        own = roots.git_folder(folder)
        return own and os.path.join(own, roots.TAG + self.run)

    def _has_known_inode(self, path: str) -> bool:
        try:
            inode = f"{os.stat(path).st_ino}:"
        except OSError:
            return False
        return any(identity.startswith(inode) for identity in self._known)

    def _original_exists(self) -> bool:
        return os.path.exists(self._witness) and os.stat(self._witness).st_nlink > 1


def _remove(path: str) -> None:
    try:
        os.remove(path)
    except OSError:
        pass
