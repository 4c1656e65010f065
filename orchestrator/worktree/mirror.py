"""A private git repository that mirrors the working tree, byte for byte.

It has its own settings, index and objects, so none of the user's filters, attributes or index flags
can hide an edit. The user's objects are lent to it for reading alone: git would otherwise renew
their timestamps whenever it stored the same content.
"""

import fcntl
import json
import os
import stat
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from orchestrator.errors import CannotCheck
from orchestrator.worktree import committed, lfs, pins, seal_files, unlisted
from orchestrator.worktree.git import LARGE, Entries, Git, as_alternate, records, terminated
from orchestrator.worktree.listing import Listing, Rules

_CONFIG = """\
[core]
repositoryFormatVersion = 1
fileMode = true
protectNTFS = false
looseCompression = 1
attributesFile = /dev/null
[extensions]
objectFormat = {format}
"""
_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !diff\n"


@dataclass(frozen=True)
class _State:
    """What the index stood for after the last complete update."""

    signature: list[Any]
    tree: str
    untracked: list[str]
    absent: list[str]  # listed, and not on disk
    unsure: list[str]  # see `_Disk.is_backdated`


class _Disk:
    """Answers questions about files during one snapshot."""

    def __init__(self, root: Path) -> None:
        self._root = os.path.realpath(root)
        self._started = time.time()
        self._is_plain = cache(lambda folder: os.path.realpath(folder) == folder)

    def status(self, path: str) -> os.stat_result | None:
        """A file's or link's status; None for anything that git would not store at this path."""
        file = os.path.join(self._root, path)
        try:
            status = os.lstat(file)
        except (FileNotFoundError, NotADirectoryError):
            return None
        storable = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        return status if storable and self._is_plain(os.path.dirname(file)) else None

    def is_backdated(self, path: str) -> bool:
        """Whether another edit in this same second could leave the status as git recorded it.

        Git may compare whole seconds, and looks twice only at files whose mtime is recent.
        """
        status = self.status(path)
        if status is None or status.st_ctime < self._started - 1:
            return False
        return int(status.st_mtime) < int(status.st_ctime)


class Mirror:
    def __init__(self, root: Path, folder: Path) -> None:
        self._root = root
        self._folder = folder
        private = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self._git = Git(root, folder, private)

    @cached_property
    def reader(self) -> Git:
        """Reads any tree that `snapshot` returned, and the user's commits."""
        with self._locked():
            return self._lent(self._git)

    @cached_property
    def rules(self) -> Rules:
        with self._locked():
            return Rules(**self._load("rules"))

    @cached_property
    def history(self) -> Git:
        """The user's repository, with the commits that it has lost since the run began."""
        return Git(self._root, env={_ALTERNATES: as_alternate(self._pins)})

    @cached_property
    def _objects(self) -> Path:
        return Git(self._root).path("objects")

    @cached_property
    def _pins(self) -> Path:
        return pins.folder_for(Git(self._root).own_folder(), self._folder)

    def _lent(self, git: Git) -> Git:
        folders = (
            as_alternate(folder) for folder in (self._objects, self._pins) if folder.exists()
        )
        return replace(git, env={**git.env, _ALTERNATES: os.pathsep.join(folders)})

    def assets(self) -> lfs.Assets:
        return self._load("assets") or {}

    def found(self) -> unlisted.Found:
        """What lay outside the first snapshot."""
        return unlisted.Found(*self._load("found"))

    def listing(self) -> Listing:
        with self._locked():
            return self._list()

    def frozen(self) -> Entries:
        return self._load("frozen") or {}

    def freeze(self, entries: Entries) -> None:
        """Keep these entries in later snapshots, for as long as the files are leftovers."""
        with self._locked():
            self._save("frozen", self.frozen() | entries)

    def compose(self, entries: Entries) -> str:
        with self._locked() as git:
            index = self._folder / "composed"
            index.unlink(missing_ok=True)
            git = replace(git, env={**git.env, "GIT_INDEX_FILE": str(index)})
            _set_entries(git, entries)
            return git.line("write-tree", "--missing-ok")

    def keep(self, content: bytes) -> str:
        with self._locked() as git:
            return git("hash-object", "-w", "--stdin", stdin=content).decode().strip()

    def snapshot(self, leftovers: Collection[str]) -> str:
        with self._locked() as git:
            first = not (self._folder / "found.json").exists()
            if first:
                pins.release_unused(Git(self._root).own_folder())
                self._pin()
            tree = self._update(git, leftovers, first)
            if first:
                files = set(records(git("ls-files", "-z")))
                self._save("found", unlisted.survey(self._root, files, leftovers))
            return tree

    def _update(self, git: Git, leftovers: Collection[str], first: bool) -> str:
        disk = _Disk(self._root)
        with ThreadPoolExecutor(1) as pool:
            comparing = pool.submit(_modified, git)
            listing, modified = self._list(), comparing.result()
        frozen = {p: e for p, e in self.frozen().items() if e and p in leftovers}
        seals, assets = set(seal_files.on_disk(self._root)), self._untouched_assets()
        signature = [listing.signature(), sorted(leftovers), frozen, sorted(seals), assets]
        untracked = [p for p in listing.untracked if p not in leftovers and p not in seals]
        saved = self._load("state")
        state = _State(**saved) if saved else _State([], "", [], [], [])
        unseen = modified or state.unsure or any(map(disk.status, state.absent))
        if (state.signature, state.untracked) == (signature, untracked) and not unseen:
            return state.tree

        # Without the state file the next snapshot starts over, so being killed now is safe.
        (self._folder / "state.json").unlink(missing_ok=True)
        _set_entries(git, dict.fromkeys(state.unsure, ""))
        if state.signature == signature:
            stale = _advance(git, state, untracked, modified)
        else:
            tracked = {p: e for p, e in listing.tracked().items() if p not in seals}
            if not self._load("rules").get("exact"):
                tracked = committed.as_released(tracked)
            files = tracked | dict.fromkeys(untracked, "")
            fixed = {path: entry for path, entry in frozen.items() if path not in tracked}
            fixed |= {path: entry for path, entry in assets.items() if path in files}
            if not first:
                self._pin()
            stale = _align(git, disk, files, listing.elsewhere | fixed, modified, first)
        absent, unsure = _store(git, disk, stale)
        tree = git.line("write-tree", "--missing-ok")
        self._save("state", vars(_State(signature, tree, untracked, absent, unsure)))
        return tree

    def _pin(self) -> None:
        pins.pin(self._objects, self._pins, self._folder)

    def _untouched_assets(self) -> Entries:
        if not (assets := self.assets()):
            return {}
        entries = lfs.untouched(self._root, assets)
        self._save("assets", assets)
        return entries

    @contextmanager
    def _locked(self) -> Iterator[Git]:
        """Hold the lock. Git inherits it, so it lasts until git ends, even if we are killed."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with open(self._folder / "lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                (self._folder / "index.lock").unlink(missing_ok=True)
                if not (self._folder / "rules.json").exists():
                    self._create()
                yield replace(self._git, pass_fds=(lock.fileno(),))
        except OSError as error:
            raise CannotCheck(f"the working tree could not be read: {error}") from error

    def _create(self) -> None:
        user = Git(self._root)
        rules = Rules.current(user)
        for name in ("objects", "refs", "info"):
            (self._folder / name).mkdir(exist_ok=True)
        for name, text in {
            "HEAD": "ref: refs/heads/unused\n",
            "config": _CONFIG.format(format=user.line("rev-parse", "--show-object-format")),
            "info/attributes": _ATTRIBUTES,
            "info/exclude": rules.excludes,
        }.items():
            (self._folder / name).write_text(text, "utf-8", "surrogateescape")
        listing = Listing(self._root, rules, self._folder / "info/exclude")
        self._save("assets", lfs.staged(user, listing.tracked()))
        self._save("rules", asdict(replace(rules, hidden_ignores=listing.hidden_ignores)))

    def _list(self) -> Listing:
        return Listing(self._root, Rules(**self._load("rules")), self._folder / "info/exclude")

    def _load(self, name: str) -> Any:
        file = self._folder / f"{name}.json"
        return json.loads(file.read_bytes()) if file.exists() else None

    def _save(self, name: str, value: object) -> None:
        draft = self._folder / "draft"
        draft.write_text(json.dumps(value))
        draft.replace(self._folder / f"{name}.json")


def _advance(git: Git, state: _State, untracked: list[str], modified: list[str]) -> list[str]:
    """Do the work of `_align` when only untracked files can have been added or removed."""
    gone = set(state.untracked).difference(untracked)
    _set_entries(git, dict.fromkeys(gone, ""))
    new = set(untracked).difference(state.untracked)
    return [path for path in (*modified, *state.absent, *state.unsure, *new) if path not in gone]


def _align(
    git: Git, disk: _Disk, files: Entries, fixed: Entries, modified: list[str], first: bool
) -> list[str]:
    """Give the index these paths and no others. Returns those whose content must be read."""
    rows = records(git("ls-files", "-z", "-t"))
    held = {row[2:] for row in rows if row[0] != "S"}
    wanted = files.keys() - fixed.keys()
    gone = [row[2:] for row in rows if row[0] == "S" or row[2:] not in wanted]
    new = wanted - held
    # Starting from the staged entry avoids copying files that git already has.
    # A large one that the run adds is copied all the same: git cannot stream its own loose copy.
    seeds = {
        path: files[path]
        for path in sorted(new)
        if files[path] and (status := disk.status(path)) and (first or status.st_size <= LARGE)
    }
    _set_entries(git, dict.fromkeys(gone, "") | seeds | fixed)
    if fixed:
        git("update-index", "--skip-worktree", "-z", "--stdin", stdin=terminated(fixed))
    if seeds:
        git("update-index", "-q", "--refresh", ok=(0, 1))
        modified = [*_modified(git), *filter(disk.is_backdated, seeds)]
    return [path for path in modified if path in wanted] + sorted(new - seeds.keys())


def _store(git: Git, disk: _Disk, paths: list[str]) -> tuple[list[str], list[str]]:
    """Read these files into the index. Returns the absent ones, and the ones to read again."""
    absent = [path for path in paths if not disk.status(path)]
    present = sorted(set(paths).difference(absent))
    unsure = list(filter(disk.is_backdated, present))
    _set_entries(git, dict.fromkeys(absent, ""))
    if present:
        flags = ("--add", "--remove", "--replace", "-z", "--stdin")
        git("update-index", *flags, stdin=terminated(present))
    return absent, unsure


def _modified(git: Git) -> list[str]:
    return records(git("diff-files", "-z", "--name-only"))


def _set_entries(git: Git, entries: Entries) -> None:
    """Put entries in the index with no file status, or take out the paths whose entry is ""."""
    if removed := [path for path, entry in entries.items() if not entry]:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(removed))
    if rows := [f"{entry}\t{path}" for path, entry in entries.items() if entry]:
        git("update-index", "-z", "--index-info", stdin=terminated(rows))
