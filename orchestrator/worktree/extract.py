"""Writes some of a commit's files into a folder, without a checkout and without filters."""

import os
from pathlib import Path

from orchestrator.worktree import committed, seal_files
from orchestrator.worktree.git import GITLINK, Entries, Git, content_id


class Extract:
    """A stand-in for a checkout of `entries` at `root`, which has only the parts asked for."""

    def __init__(self, git: Git, entries: Entries, scratch: Path) -> None:
        self._git, self._entries, self._real = git, dict(entries), git.root.absolute()
        # As deep as the real one, so that a path out of the repository stays inside `scratch`.
        self.root = scratch / self._real.relative_to(self._real.anchor)
        self.root.mkdir(parents=True)

    def add(self, name: str) -> None:
        """A file or a folder, and whatever its links lead to. `name` is relative to the root."""
        name = os.path.relpath(self._real / name, self._real)
        if name.partition("/")[0] == "..":
            return self._link_outside(name)
        wanted = [
            path
            for path in self._entries
            if f"{path}/".startswith(f"{name}/") or name.startswith(f"{path}/")
            if not seal_files.has_seal_path(path) and ".." not in path.split("/")
        ]
        taken = {path: self._entries.pop(path) for path in wanted}
        for path in [path for path, entry in taken.items() if entry.startswith(GITLINK)]:
            files = committed.expanded(self._git, {path: taken.pop(path)}, [path], exact=True)
            self._write(Git(self._real / path), files)
        self._write(self._git, taken)
        for path in (path for path, entry in taken.items() if entry.startswith("120")):
            self.add(os.path.join(os.path.dirname(path), os.readlink(self.root / path)))
        return None

    def _write(self, git: Git, entries: Entries) -> None:
        files = {path: entry for path, entry in entries.items() if not entry.startswith(GITLINK)}
        blobs = git.stream([content_id(entry) for entry in files.values()])
        for (path, entry), (_, pieces) in zip(files.items(), blobs, strict=True):
            (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
            if entry.startswith("120"):
                file.symlink_to(os.fsdecode(b"".join(pieces)))
            else:
                with open(file, "xb") as stream:
                    stream.writelines(pieces)

    def _link_outside(self, name: str) -> None:
        """No commit has a say over such a path, so it is read where it lies."""
        real = Path(os.path.normpath(self._real / name))
        scratch = self.root.parents[len(self._real.parents) - 1]
        link = scratch / real.relative_to(real.anchor)
        if not os.path.lexists(link) and link.parent.resolve().is_relative_to(scratch.resolve()):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(real)
