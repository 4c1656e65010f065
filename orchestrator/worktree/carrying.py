"""Makes earlier trees comparable with the present one, after git has changed files."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from orchestrator.errors import CannotCheck
from orchestrator.worktree import committed, patches
from orchestrator.worktree.git import GITLINK, LARGE, Entries, Git, content_id, differing
from orchestrator.worktree.tree import Worktree


class Carrier:
    """`tree` is the present fingerprint."""

    def __init__(self, worktree: Worktree, tree: str) -> None:
        self._worktree, self._tree = worktree, tree
        self._git = Git(worktree.root)

    def with_present_endings(self, tree: str) -> str:
        """`tree`, with the line endings that its files have now, where git converts them."""
        changes = {path: (old, new) for path, old, new in self._worktree.compare(tree, self._tree)}
        if not (converted := dict(self._converted(changes))):
            return tree
        return self._worktree.compose(self._worktree.entries(tree) | converted)

    def tree_of(self, commit: str | None, like: Sequence[str] = ()) -> str:
        """The fingerprint that a checkout of a commit would have.

        Only a checkout shows what is in a submodule or behind an LFS pointer, so a file that the
        commit shares with one of the trees `like`, or with the present one, is taken from there.
        """
        worktree = self._worktree
        entries = worktree.counted(worktree.history.entries(commit))
        entries = committed.expanded(self._git, entries, self._nested, worktree.exact)
        for tree in (*like, self._tree):
            on_disk = worktree.entries(tree)
            for path, entry in worktree.as_committed(tree).items():
                if entries.get(path) == entry and path in on_disk:
                    entries[path] = on_disk[path]
        self._borrow_from_submodules(entries)
        return self.with_present_endings(worktree.compose(entries))

    def replay(self, before: str, after: str, onto: str) -> tuple[str, list[str]]:
        """What `onto` becomes by the change from `before` to `after`, and any conflicts."""
        if before in (after, onto):
            return onto if before == after else after, []
        worktree = self._worktree
        replayed = patches.replay(worktree.reader, *map(worktree.entries, (before, after, onto)))
        for content in replayed.merged.values():
            worktree.keep(content)
        return worktree.compose(replayed.entries), replayed.conflicts

    def require_submodules(self, old: str | None, new: str) -> None:
        """Refuses while a submodule that upstream moved is still where it was."""
        before, after = map(self._worktree.history.entries, (old, new))
        for path in set(differing(before, after)).intersection(self._nested):
            held = f"{GITLINK} {Git(self._git.root / path).commit()}"
            if after.get(path, "").startswith(GITLINK) and held == before.get(path):
                raise CannotCheck(
                    f"Upstream moved the submodule {path}, and it is still at its earlier commit. "
                    "Run `git submodule update`, then ask again."
                )

    @cached_property
    def _nested(self) -> list[str]:
        return self._worktree.listing().nested

    def _borrow_from_submodules(self, entries: Entries) -> None:
        """Copies the content that only a submodule's own repository has."""
        for folder in reversed(self._nested):
            inside = committed.below(entries, folder).values()
            ids = [content_id(entry) for entry in inside if not entry.startswith(GITLINK)]
            missing = set(ids).difference(self._worktree.reader.existing(ids))
            repository = Git(self._git.root / folder)
            for id_ in repository.existing(sorted(missing)):
                self._worktree.keep(repository.blobs([id_])[0])

    def _converted(self, changes: dict[str, tuple[str, str]]) -> Iterator[tuple[str, str]]:
        worktree = self._worktree
        files = [path for path, both in changes.items() if all(e.startswith("100") for e in both)]
        kinds = committed.conversions(self._git, files) if files else {}
        sizes = worktree.sizes({entry for path in kinds for entry in changes[path]})
        files = [
            p
            for p in kinds
            if kinds[p] != "lfs" and max(map(sizes.__getitem__, changes[p])) <= LARGE
        ]
        blobs = worktree.reader.stream([content_id(e) for path in files for e in changes[path]])
        for path in files:
            then, now = (b"".join(next(blobs)[1]) for _ in range(2))
            if b"\r\n" not in then + now or (
                kinds[path] == "auto" and self._kept(path, then + now)
            ):
                continue
            text = then.replace(b"\r\n", b"\n")
            if text == now.replace(b"\r\n", b"\n"):
                text = now
            elif (b"\r\n" in then) == (b"\r\n" in now):
                continue
            elif b"\r\n" in now:
                text = text.replace(b"\n", b"\r\n")
            if text != then:
                yield path, f"{changes[path][0][:6]} {worktree.keep(text)}"

    def _kept(self, path: str, content: bytes) -> bool:
        """Left to itself, git converts neither a binary file nor one that it has with CRLF."""
        head = self._git.commit()
        return b"\0" in content or b"\r\n" in ((head and self._worktree.read(head, path)) or b"")
