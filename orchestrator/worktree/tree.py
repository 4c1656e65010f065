"""The working tree as content. Evidence is bound to its fingerprint (G4)."""

import codecs
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path, PurePosixPath

from orchestrator.errors import CannotCheck
from orchestrator.journal.shapes import ChangedFile
from orchestrator.worktree import cleanup, committed, lfs, unlisted
from orchestrator.worktree.git import GITLINK, LARGE, Entries, Git, content_id, differing, records
from orchestrator.worktree.listing import Listing
from orchestrator.worktree.mirror import Mirror
from orchestrator.worktree.swaps import TREE, StandIns, Swaps

MAX_LISTED = 200  # an untracked folder with more files is named in their place
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)(?:,(\d+))? @@")


class Worktree:
    """One run's view of a repository. It never changes the user's index, refs or objects.

    `scratch` is a folder outside the repository that lasts as long as the run: the trees that
    `fingerprint` returns can be read only while it exists.
    """

    def __init__(
        self, root: Path, scratch: Path, leftovers: Iterable[str] = (), planned: Iterable[str] = ()
    ) -> None:
        """A file that is `planned` is never a leftover."""
        self.root, self.scratch = root.absolute(), scratch.absolute()
        self._noted, self.planned = set(leftovers), set(planned)
        self._git = Git(self.root)
        self._mirror = mirror = Mirror(self.root, self.scratch / "git")
        # Every gate asks about the same few trees. The mirror has no refs, so a tree is named by
        # its id, and the answers cannot change.
        self._entries = lru_cache(4)(lambda tree: mirror.reader.entries(tree))
        self._differences = lru_cache(4)(
            lambda old, new: mirror.reader("diff-tree", "-r", "-z", "--no-renames", old, new)
        )
        self._last_patch: tuple[object, tuple[bytes, list[str]]] | None = None

    def fingerprint(self) -> str:
        """A git tree id of the bytes on disk, with untracked files and submodules' files."""
        with self.swaps.steady(TREE):
            tree = self._mirror.snapshot(self.leftovers)
        with suppress(OSError):
            (self.scratch / cleanup.ROOT).write_bytes(os.fsencode(self.root))
        return tree

    @property
    def leftovers(self) -> set[str]:
        """This run's and earlier ones'. Each is outside the tree for as long as it is untracked."""
        return self._noted.union(self._mirror.rules.leftovers, self._mirror.frozen()) - self.planned

    def leave_out(self, leftovers: Entries) -> None:
        """Notes leftovers. One that the tree had keeps that entry, so the tree stays the same."""
        self._mirror.freeze(leftovers)

    def untracked_leftovers(self) -> set[str]:
        return self.leftovers and self.leftovers - self.listing().tracked().keys()

    @property
    def exact(self) -> bool:
        """Whether every tracked file is in the tree. It is false for a run that 0.1.0 began."""
        return self._mirror.rules.exact

    @property
    def history(self) -> Git:
        return self._mirror.history

    @property
    def reader(self) -> Git:
        """Reads the run's trees, and the user's commits."""
        return self._mirror.reader

    @cached_property
    def found(self) -> unlisted.Found:
        """What lay outside the tree at the first fingerprint."""
        return self._mirror.found()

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
        written: dict[str, str] = {}
        try:
            with self.swaps.swapped(files, self.stand_ins(entries, files), in_tree=True) as written:
                yield
        finally:
            self.swaps.written |= written

    def stand_ins(self, entries: Entries, paths: Iterable[str]) -> StandIns:
        return {p: partial(self._write, p, entries[p]) for p in paths if p in entries}

    def _write(self, path: str, entry: str, file: Path) -> None:
        mode, id_ = entry.split()
        if mode == "120000":
            file.symlink_to(os.fsdecode(self.contents([id_])[0]))
            return
        asset = self._mirror.assets().get(path)
        if asset and content_id(asset["entry"]) == id_:
            if not (stored := lfs.stored(self._git, asset["pointer"])).exists():
                raise CannotCheck(f"the earlier content of {path} is missing; run `git lfs fetch`")
            shutil.copyfile(stored, file)
        else:
            with open(file, "wb") as stream:
                stream.writelines(self.pieces(id_))
        file.chmod(int(mode[3:], 8))

    def head(self) -> str | None:
        return self._git.commit()

    def listing(self) -> Listing:
        return self._mirror.listing()

    def entries(self, tree: str) -> Entries:
        """Every file of a fingerprint or a commit."""
        return dict(self._entries(tree))

    def compose(self, entries: Entries) -> str:
        """A readable tree of these entries, taken from fingerprints or commits."""
        return self._mirror.compose(entries)

    def keep(self, content: bytes) -> str:
        """Stores a file's content for `compose`, and returns its id."""
        return self._mirror.keep(content)

    def as_committed(self, tree: str, untouched: Sequence[str] = ()) -> Entries:
        """The entries that a commit of `tree` would have. See `committed.as_committed`."""
        files, nested = self.entries(tree), self.listing().nested
        reader = self._mirror.reader
        return committed.as_committed(self._git, reader, files, nested, self.exact, untouched)

    def counted(self, entries: Entries) -> Entries:
        """The entries of a commit that a fingerprint would have."""
        return committed.counted(self._mirror.reader, entries, self.exact)

    def dirty(self, tree: str, commit: str = "HEAD") -> list[str]:
        """The paths at which `tree` differs from a commit. A large new folder is one: `FOLDER/`."""
        files = self.counted(self.as_committed(tree))
        opened = [folder for folder in self.listing().nested if folder not in files]
        head = self.counted(self.history.entries(self.history.commit(commit)))
        head = committed.expanded(self._git, head, opened, self.exact)
        paths = differing(head, files)
        if len(paths) <= MAX_LISTED:
            return paths
        old = unlisted.folders_of(head)
        tops = {p: min(unlisted.folders_of([p]) - old, key=len, default="") for p in paths}
        sizes = Counter(tops.values())
        return sorted({f"{f}/" if f and sizes[f] > MAX_LISTED else p for p, f in tops.items()})

    def changes(self, old: str, new: str) -> dict[str, str]:
        """Each path that differs, with its new content id, or "" if it was deleted."""
        return {path: content_id(after) for path, _, after in self.compare(old, new)}

    def added_lines(self, old: str, new: str) -> dict[str, dict[int, str]]:
        """The new lines of each text file, by number. Moving a file adds none.

        A file over `LARGE` counts as binary.
        """
        patch, _ = self._patch(old, new, "-U0", "--no-prefix")
        added: dict[str, dict[int, str]] = {}
        path, numbers = "", range(0)
        for line in patch.split(b"\n"):
            if numbers and line.startswith(b"+"):
                text = line[1:].removesuffix(b"\r").decode("utf-8-sig", "replace")
                added.setdefault(path, {})[numbers[0]] = text
                numbers = numbers[1:]
            elif line.startswith(b"+++ "):
                path = unquoted(line[4:].removesuffix(b"\t"))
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

    def pieces(self, id_: str) -> Iterator[bytes]:
        """The content behind a content id, however large."""
        for _, pieces in self._mirror.reader.stream([id_]):
            yield from pieces

    def sizes(self, entries: Iterable[str]) -> dict[str, int]:
        """The size behind each entry that is a file's."""
        files = [entry for entry in entries if entry and not entry.startswith(GITLINK)]
        return dict(zip(files, self._mirror.reader.sizes([*map(content_id, files)]), strict=True))

    def diff(self, old: str, new: str) -> str:
        patch, large = self._patch(old, new, "--no-ext-diff", "--no-textconv")
        return patch.decode(errors="replace") + "".join(f"Large file {p} differs\n" for p in large)

    def line_counts(self, old: str, new: str) -> list[ChangedFile]:
        """Each path that differs. A moved file is a deletion and an addition."""
        output, _ = self._diff_tree(old, new, "-r", "-z", "--numstat", "--no-renames")
        rows = (row.split("\t", 2) for row in records(output))
        counts = {path: (int(added), int(removed)) for added, removed, path in rows if added != "-"}
        return [
            ChangedFile(
                path=path,
                status="modified" if before and after else "added" if after else "deleted",
                added=counts[path][0] if path in counts else None,
                removed=counts[path][1] if path in counts else None,
            )
            for path, before, after in self.compare(old, new)
        ]

    def _patch(self, old: str, new: str, *flags: str) -> tuple[bytes, list[str]]:
        asked, last = (old, new, flags), self._last_patch
        if last is None or last[0] != asked:
            last = self._last_patch = asked, self._diff_tree(old, new, "-p", "-M", *flags)
        return last[1]

    def _diff_tree(self, old: str, new: str, *flags: str) -> tuple[bytes, list[str]]:
        """Git's output, and the paths that it leaves out because git would load them whole."""
        changes = list(self.compare(old, new))
        sizes = self.sizes({entry for _, *entries in changes for entry in entries})
        large = [path for path, *both in changes if any(sizes.get(e, 0) > LARGE for e in both)]
        reader = self._mirror.reader
        git = replace(reader, env={**reader.env, "GIT_LITERAL_PATHSPECS": "0"})
        others = (f":(exclude,literal){path}" for path in large)
        return git("diff-tree", *flags, old, new, "--", *others), large

    def compare(self, old: str, new: str) -> Iterator[tuple[str, str, str]]:
        """Each differing path with its entry before and after."""
        if old == new:
            return
        rows = records(self._differences(old, new))
        for info, path in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = info[1:].split()
            before = "" if status == "A" else f"{old_mode} {old_id}"
            yield path, before, "" if status == "D" else f"{new_mode} {new_id}"


def unquoted(name: bytes) -> str:
    """A path from a patch, where git writes an unusual one as a C string."""
    return os.fsdecode(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)
