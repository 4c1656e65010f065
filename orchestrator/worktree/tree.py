"""The working tree as content. Evidence is bound to its fingerprint (G4)."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from orchestrator.policy.patterns import matches
from orchestrator.worktree import committed
from orchestrator.worktree.git import GITLINK, Entries, Git, content_id, differing, records
from orchestrator.worktree.leftovers import is_output, is_report
from orchestrator.worktree.listing import Listing
from orchestrator.worktree.mirror import Mirror
from orchestrator.worktree.swaps import TREE, StandIns, Swaps

_HUNK = re.compile(rb"@@ -\S+ \+(\d+)(?:,(\d+))? @@")


class Worktree:
    """One run's view of a repository. It never changes the user's index, refs or objects.

    `scratch` is a folder outside the repository that lasts as long as the run: the trees that
    `fingerprint` returns can be read only while it exists.
    """

    def __init__(self, root: Path, scratch: Path, leftovers: Iterable[str] = ()) -> None:
        self.root = root.absolute()
        self.leftovers = set(leftovers)
        self._git = Git(self.root)
        self._mirror = Mirror(self.root, scratch.absolute() / "git")

    def fingerprint(self) -> str:
        """A git tree id of the bytes on disk, with untracked files and submodules' files."""
        with self.swaps.steady(TREE):
            return self._mirror.snapshot(self.leftovers)

    @cached_property
    def swaps(self) -> Swaps:
        return Swaps(self.root, self._git.own_folder())

    @contextmanager
    def showing(self, tree: str, paths: Iterable[str]) -> Iterator[None]:
        """For the block, these files on disk are as in `tree`, and absent if it lacks them.

        The originals come back with a new time, so that no build of a stand-in passes for theirs.
        A path that somebody wrote meanwhile is listed in `swaps.written`. Blocks may nest.
        """
        entries = self.entries(tree)
        files = [path for path in paths if not entries.get(path, "").startswith(GITLINK)]
        stand_ins: StandIns = {p: partial(self._write, entries[p]) for p in files if p in entries}
        with self.swaps.swapped(files, stand_ins, in_tree=True):
            yield

    def _write(self, entry: str, file: Path) -> None:
        mode, id_ = entry.split()
        if mode == "120000":
            file.symlink_to(os.fsdecode(self.contents([id_])[0]))
            return
        with open(file, "wb") as stream:
            self._mirror.reader("cat-file", "blob", id_, to=stream)
        file.chmod(int(mode[3:], 8))

    def head(self) -> str | None:
        return self._git.commit()

    def listing(self) -> Listing:
        return self._mirror.listing()

    def entries(self, tree: str) -> Entries:
        """Every file of a fingerprint or a commit."""
        return self._mirror.reader.entries(tree)

    def compose(self, entries: Entries) -> str:
        """A readable tree of these entries, taken from fingerprints or commits."""
        return self._mirror.compose(entries)

    def as_committed(self, tree: str, untouched: Sequence[str] = ()) -> Entries:
        """The entries that a commit of `tree` would have. See `committed.as_committed`."""
        files, nested = self.entries(tree), self.listing().nested
        return committed.as_committed(self._git, self._mirror.reader, files, nested, untouched)

    def dirty(self, tree: str) -> list[str]:
        """The paths at which `tree` differs from HEAD."""
        files = self.as_committed(tree)
        opened = [folder for folder in self.listing().nested if folder not in files]
        head = committed.counted(self._git.entries(self.head()))
        return differing(committed.expanded(self._git, head, opened), files)

    def changes(self, old: str, new: str) -> dict[str, str]:
        """Each path that differs, with its new content id, or "" if it was deleted."""
        return {path: content_id(after) for path, _, after in self._compare(old, new)}

    def added_lines(self, old: str, new: str) -> dict[str, dict[int, str]]:
        """The new lines of each text file, by number. Moving a file adds none."""
        patch = self._mirror.reader("diff-tree", "-p", "-M", "-U0", "--no-prefix", old, new)
        added: dict[str, dict[int, str]] = {}
        path, numbers = "", range(0)
        for line in patch.split(b"\n"):
            if numbers and line.startswith(b"+"):
                text = line[1:].removesuffix(b"\r").decode("utf-8-sig", "replace")
                added.setdefault(path, {})[numbers[0]] = text
                numbers = numbers[1:]
            elif line.startswith(b"+++ "):
                path = _unquoted(line[4:].removesuffix(b"\t"))
            elif hunk := _HUNK.match(line):
                numbers = range(int(hunk[1]), int(hunk[1]) + int(hunk[2] or 1))
        return added

    def read(self, tree: str, path: str) -> bytes | None:
        """A file's content in `tree`, or None if there is no such file."""
        if PurePosixPath(path).is_absolute() or ".." in path.split("/") or "\0" in path or not path:
            return None
        for row in records(self._mirror.reader("ls-tree", "-z", tree, "--", path)):
            info, _, name = row.partition("\t")
            _, kind, id_ = info.split()
            if kind == "blob" and name == str(PurePosixPath(path)):
                return self.contents([id_])[0]
        return None

    def contents(self, ids: Sequence[str]) -> list[bytes]:
        """The content behind each content id."""
        return self._mirror.reader.blobs(ids)

    def diff(self, old: str, new: str) -> str:
        flags = ("-p", "-M", "--no-ext-diff", "--no-textconv")
        return self._mirror.reader("diff-tree", *flags, old, new).decode(errors="replace")

    def absorb(self, before: str, keep: Sequence[str] = ()) -> list[str]:
        """Stop counting what gates left behind since the fingerprint `before`, and return it.

        That is new untracked output, and untracked reports that were rewritten. Source files,
        files that match `keep` and any other edit still count.
        """
        changes = list(self._compare(before, self.fingerprint()))
        if not changes:
            return []
        listing = self.listing()
        # A new .gitignore counts as a change, unless it hides itself and so is not obeyed.
        untracked = {path for path in listing.untracked if not path.endswith(".gitignore")}
        untracked.update(listing.hidden_ignores)
        folders = {path.rpartition("/")[0] for path in self.entries(before)}
        folders |= {str(parent) for folder in folders for parent in PurePosixPath(folder).parents}
        absorbed = {
            path: old
            for path, old, _ in changes
            if path in untracked
            and (is_report(path) if old else is_output(path, folders))
            and not any(matches(pattern, path) for pattern in keep)
        }
        self._mirror.freeze({path: old for path, old in absorbed.items() if old})
        self.leftovers.update(absorbed)
        return sorted(absorbed)

    def _compare(self, old: str, new: str) -> Iterator[tuple[str, str, str]]:
        """Each differing path with its entry before and after."""
        if old == new:
            return
        rows = records(self._mirror.reader("diff-tree", "-r", "-z", "--no-renames", old, new))
        for info, path in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = info[1:].split()
            before = "" if status == "A" else f"{old_mode} {old_id}"
            yield path, before, "" if status == "D" else f"{new_mode} {new_id}"


def _unquoted(name: bytes) -> str:
    """A path from a patch, where git writes an unusual one as a C string."""
    return os.fsdecode(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)
