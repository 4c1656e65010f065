"""Makes a clone's HEAD, index and files those that another clone's worktree had."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from orchestrator.errors import Refused
from orchestrator.worktree import branches, committed, seal_files
from orchestrator.worktree.git import (
    GITLINK,
    PIECE,
    Entries,
    Git,
    content_id,
    differing,
    records,
    terminated,
)
from orchestrator.worktree.leftovers import CACHES
from orchestrator.worktree.travel.cargo import COMMITS, TREES, Cargo, apart, staged_in
from orchestrator.worktree.tree import Worktree
from orchestrator.worktree.unlisted import folders_of

_NAMED = 10
_LINK = "120000"
_FOLDER = "folder"  # in place of an entry


class Landing:
    """`folder` has the two packfiles. Until `land`, nothing outside it is written.

    `spared` are untracked files that stay as they are and outside the change, such as the pack.
    `left_at` are trees that the run went on from, which the objects in `lent` may have.
    """

    def __init__(
        self,
        root: Path,
        cargo: Cargo,
        folder: Path,
        spared: Collection[str],
        left_at: Sequence[str] = (),
        lent: Sequence[Path] = (),
    ) -> None:
        self._root, self._cargo, self._folder = root, cargo, folder
        self._left_at, self._lent = left_at, lent
        self._git, self._spared = Git(root), {*spared, *cargo.frozen}
        self._packs = folder / "objects/pack"
        self._names: dict[str, str] = {}  # what git calls each packfile

    def check(self) -> None:
        cargo, git = self._cargo, self._git
        if not (git.commit(cargo.base) and git.commit()):
            raise Refused(
                f"This clone lacks the run's base, commit {cargo.base[:12]}. Run `git fetch`, with "
                "--unshallow in a shallow clone. If that commit was never pushed, push it first."
            )
        if branches.half_done(git):
            raise Refused(f"A merge or a rebase is half done in {self._root}. End it first.")
        for path, commit in cargo.nested.items():
            if not (self._root / path / ".git").exists() or Git(git.root / path).commit() != commit:
                raise Refused(
                    f"The run has the submodule {path} at commit {(commit or 'none')[:12]}, and "
                    "this clone does not. Check that out there, as with `git submodule update "
                    "--init --recursive`."
                )
        for path in self._wanted:
            if {"", ".", "..", ".git"}.intersection(path.lower().split("/")):
                raise Refused(f"The pack has a file at {path!r}, which git does not allow.")
        if lost := self._unknown_edits():
            raise Refused(
                f"This clone has edits that are not the run's: {_named(lost)}. They would be "
                "overwritten, or judged as its work. Commit, stash or move them, or use a fresh "
                "clone."
            )

    def land(self, worktree: Worktree, spare_branch: str, prepare: Callable[[], None]) -> None:
        """`prepare` is called once the files are there, and before the run first looks at them."""
        cargo, git, edited = self._cargo, self._git, self._edited
        left_out = {
            path: "" for path in self._spared if path in self._status and path not in edited
        }
        self._hand_to(git, COMMITS)
        self._check_out(spare_branch)
        at_head = committed.counted(git, git.entries(cargo.head), exact=True)
        paths = {*differing(at_head, self._wanted), *edited} - cargo.nested.keys()
        self._write(paths)
        prepare()
        self._hand_to(worktree.reader, TREES)
        worktree.leave_out(cargo.frozen | left_out)
        if (tree := worktree.fingerprint()) == cargo.tree:
            return
        # This clone converts line endings in another way, or ignores a file that the other did not.
        unlike = [path for path, _, entry in worktree.compare(tree, cargo.tree) if entry]
        self._write(unlike)
        flags = ("--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
        if unlike:
            git("add", *flags, stdin=terminated(unlike), ok=(0, 128))
        if others := list(worktree.changes(worktree.fingerprint(), cargo.tree)):
            raise Refused(
                f"The run's files were written, but these are not as it had them: {_named(others)}."
                " Remove them or have git ignore them, then try again."
            )

    @cached_property
    def _reader(self) -> Git:
        reader = apart(self._git, self._packs.parent, *self._lent)
        for part in (COMMITS, TREES):
            (file := self._packs / f"{part}.pack").unlink(missing_ok=True)
            file.hardlink_to(self._folder / part)
            self._names[part] = f"pack-{reader.line('index-pack', str(file))}"
        return reader

    def _hand_to(self, git: Git, part: str) -> None:
        with open(self._folder / part, "rb") as stream:
            if not int.from_bytes(stream.read(12)[8:]):  # the header ends with a count of objects
                return
        (packs := git.path("objects/pack")).mkdir(exist_ok=True)
        for suffix in (".pack", ".idx"):  # git goes by the index, so that comes last
            draft = shutil.copyfile(self._packs / (part + suffix), packs / f"tmp_{os.getpid()}")
            draft.replace(packs / (self._names[part] + suffix))

    @cached_property
    def _wanted(self) -> Entries:
        return self._reader.entries(self._cargo.tree)

    @cached_property
    def _status(self) -> set[str]:
        """The paths at which the disk or the index may differ from HEAD."""
        found: set[str] = set()
        for prefix in ("", *(f"{path}/" for path in self._cargo.nested)):
            git = Git(self._root / prefix)
            flags = ("--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
            found.update(prefix + row[3:] for row in records(git("status", *flags)))
            skipped = ("--exclude-standard", *(f"--exclude={pattern}" for pattern in CACHES))
            others = records(git("ls-files", "-z", "--others", *skipped))
            found.update(prefix + path.removesuffix("/") for path in others)
        return found - {*seal_files.on_disk(self._root), *self._cargo.nested}

    @cached_property
    def _edited(self) -> set[str]:
        """Those, and the ignored files that are in the way of the run's."""
        tracked = self._git.entries("HEAD").keys()
        coming = {*self._wanted, *self._reader.entries(self._cargo.head)} - tracked
        inside = tuple(f"{path}/" for path in self._cargo.nested)
        coming = {path for path in coming if not f"{path}/".startswith(inside)}
        found = {file for path in coming for file in self._files_at(path)}
        found.update(
            path for path in folders_of(coming) if self._on_disk(path) not in ("", _FOLDER)
        )
        return (self._status - (self._spared - tracked)) | (found - tracked)

    def _unknown_edits(self) -> list[str]:
        """What the run has had at some time is not lost by going on with the run."""
        if not self._edited:
            return []
        cargo, staged = self._cargo, staged_in(self._git)
        held = {(path, self._on_disk(path)) for path in self._edited} | staged.items()
        held -= cargo.staged.items()
        for tree in (cargo.head, *cargo.trees, *self._reader.existing(self._left_at)):
            entries = self._reader.entries(tree)
            folders = folders_of(entries)
            held = {
                (path, entry)
                for path, entry in held
                if entry != entries.get(path, _FOLDER if path in folders else "")
            }
        return sorted({path for path, _ in held})

    def _files_at(self, path: str) -> Iterator[str]:
        if (file := self._root / path).is_symlink() or file.is_file():
            yield path
        elif file.is_dir():
            for name in os.listdir(file):
                yield from self._files_at(f"{path}/{name}")

    def _on_disk(self, path: str) -> str:
        file, algorithm = self._root / path, committed.algorithm_of(self._cargo.head)
        if file.is_symlink():
            return (
                f"{_LINK} {committed.object_id('blob', os.fsencode(os.readlink(file)), algorithm)}"
            )
        if not file.is_file():
            return _FOLDER if file.exists() else ""
        status = file.stat()
        digest = hashlib.new(algorithm, f"blob {status.st_size}\0".encode())
        with open(file, "rb") as stream:
            for piece in iter(partial(stream.read, PIECE), b""):
                digest.update(piece)
        return f"{'100755' if status.st_mode & 0o100 else '100644'} {digest.hexdigest()}"

    def _check_out(self, spare_branch: str) -> None:
        """A branch only ever moves forward. If the run's own cannot, another takes its place."""
        cargo, git = self._cargo, self._git
        current = branches.current(git)
        if git.commit() == cargo.head and cargo.branch in (None, current):
            git("read-tree", "--reset", cargo.head)
        else:
            names = (cargo.branch, spare_branch) if cargo.branch else (spare_branch,)
            name = next((name for name in names if self._can_move(name, current)), None)
            git("checkout", "--quiet", "--force", *(["-B", name] if name else []), cargo.head, "--")
        if cargo.staged:
            absent = f"0 {'0' * len(cargo.head)}"
            rows = (f"{entry or absent}\t{path}" for path, entry in cargo.staged.items())
            git("update-index", "-z", "--index-info", stdin=terminated(rows))

    def _can_move(self, branch: str, current: str | None) -> bool:
        git, ref = self._git, branches.HEADS + branch
        if not (tip := git.commit(ref)):
            return True
        in_use = branch != current and git.line("for-each-ref", "--format=%(worktreepath)", ref)
        return not in_use and branches.contains(git, self._cargo.head, tip)

    def _write(self, paths: Iterable[str]) -> None:
        wanted = self._wanted
        paths = [path for path in paths if self._on_disk(path) != wanted.get(path, "")]
        for path in sorted(paths):  # a link goes before anything is done below its name
            file = self._root / path
            if file.parent.resolve() == file.parent and self._on_disk(path) not in ("", _FOLDER):
                file.unlink()
                with suppress(OSError):
                    os.removedirs(file.parent)
        files = [path for path in paths if not wanted.get(path, GITLINK).startswith(GITLINK)]
        blobs = self._reader.stream([content_id(wanted[path]) for path in files])
        for path, (_, pieces) in zip(files, blobs, strict=True):
            (file := self._root / path).parent.mkdir(parents=True, exist_ok=True)
            if file.is_dir():
                shutil.rmtree(file)  # only empty folders are left in it
            if wanted[path].startswith(_LINK):
                file.symlink_to(os.fsdecode(b"".join(pieces)))
                continue
            with open(file, "xb") as stream:
                stream.writelines(pieces)
            file.chmod(int(wanted[path][3:6], 8))


def _named(paths: list[str]) -> str:
    more = f" and {len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
    return ", ".join(paths[:_NAMED]) + more
