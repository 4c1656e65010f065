"""Swaps files of the real worktree for a while. A copy would not fool an editable install.

Originals are renamed into the git folder, after a manifest of them is written. They are put back
when the block ends, by a watcher if this process is killed, and else by whoever next takes a lock.
"""

import fcntl
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from orchestrator.errors import CannotCheck
from orchestrator.worktree import restore

# Two locks, so that a fingerprint does not wait for a swap that leaves the tree as it is.
FILES, TREE = "files.lock", "tree.lock"

# Path -> a function that writes its stand-in to the file that it is given.
StandIns = dict[str, Callable[[Path], None]]


class _Held(threading.local):
    def __init__(self) -> None:
        self.locks: dict[Path, tuple[int, int]] = {}  # this thread's: descriptor and operation


_held = _Held()


class Swaps:
    def __init__(self, root: Path, git_folder: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self._folder = Path(os.path.realpath(git_folder)) / "modegate"
        # Each path that was written during `Worktree.showing`, and where that version now is.
        self.written: dict[str, str] = {}

    @contextmanager
    def steady(self, lock: str) -> Iterator[None]:
        """No other thread or process begins a swap under this lock during the block."""
        if not os.access(self._folder.parent, os.W_OK):
            yield  # nothing can be swapped here, and reading must not need to write
            return
        while True:
            self.recover()
            with self._lock(lock, fcntl.LOCK_SH):
                if not self._abandoned():
                    yield
                    return

    def recover(self) -> None:
        """Ends the swaps of a process that died together with its watcher."""
        if self._abandoned():
            with self._lock(FILES, fcntl.LOCK_EX):
                self._end_all()

    @contextmanager
    def swapped(
        self,
        paths: Iterable[str],
        stand_ins: StandIns,
        *,
        in_tree: bool,
        expected: Collection[str] = (),
        replaceable: Collection[str] = (),
    ) -> Iterator[dict[str, str]]:
        """For the block, each path holds its stand-in, or nothing. A path may be a folder.

        Afterwards the yielded dict has each path that was written meanwhile, and where that version
        is kept. Of an `expected` path only the last is kept. A `replaceable` one stays as written.
        """
        written: dict[str, str] = {}
        fates = {"expected": sorted(expected), "replaceable": sorted(replaceable)}
        outermost = _held.locks.get(self._folder / FILES, (0, 0))[1] != fcntl.LOCK_EX
        with ExitStack() as stack:
            try:
                locks = [stack.enter_context(self._lock(FILES, fcntl.LOCK_EX))]
                if in_tree:
                    locks.append(stack.enter_context(self._lock(TREE, fcntl.LOCK_EX)))
                if outermost:
                    self._end_all()
                    stack.enter_context(self._watcher(locks))
                layer = self._folder / str(len(restore.layers(str(self._folder))))
                layer.mkdir()
                stack.callback(lambda: written.update(self._end(str(layer))))
                self._begin(layer, set(paths), stand_ins, fates)
            except OSError as error:
                raise CannotCheck(f"files could not be set aside for a gate: {error}") from error
            yield written

    def replace(self, path: str, write: Callable[[Path], None]) -> str | None:
        """Gives a file other content for good. Returns where its present content is kept."""
        write(draft := self._folder / f"draft-{os.getpid()}")
        present = os.path.lexists(self._root / path)
        kept = restore.keep(str(self._root), path, str(self._folder)) if present else None
        restore.move(str(draft), str(self._root / path))
        return kept

    def _begin(
        self, layer: Path, paths: set[str], stand_ins: StandIns, fates: dict[str, list[str]]
    ) -> None:
        root, shown, folders = self._root, {}, set()
        outer = sorted(path for path in paths if paths.isdisjoint(_folders(path)))
        for path in outer:
            if os.path.realpath((root / path).parent) != str((root / path).parent):
                raise CannotCheck(f"{path} lies behind a link, so it cannot be set aside")
        originals = [path for path in outer if os.path.lexists(root / path)]
        for number, (path, write) in enumerate(stand_ins.items()):
            write(file := layer / f"shown-{number}")
            restore.make_newer(str(file), restore.written_at(str(root / path)))
            shown[path] = restore.identity(str(file))
            folders |= {f for f in _folders(path) if f in paths or not (root / f).is_dir()}
        manifest = {"originals": originals, "shown": shown, "folders": sorted(folders), **fates}
        with open(layer / "draft", "w") as draft:
            json.dump(manifest, draft)
            draft.flush()
            os.fsync(draft.fileno())
        (layer / "draft").rename(layer / restore.MANIFEST)
        for number, path in enumerate(originals):
            restore.move(str(root / path), str(layer / f"original-{number}"))
        for number, path in enumerate(stand_ins):
            restore.move(str(layer / f"shown-{number}"), str(root / path))

    def _end(self, layer: str) -> dict[str, str]:
        try:
            return restore.put_back(str(self._root), layer)
        except OSError as error:
            raise CannotCheck(
                f"files that were set aside for a gate could not be put back: {error}. They are "
                f"safe in {layer}. Remove the cause, and the next check puts them back."
            ) from error

    def _end_all(self) -> None:
        for layer in restore.layers(str(self._folder)):
            self._end(layer)

    def _abandoned(self) -> bool:
        if not (self._folder / "0").exists():
            return False
        with open(self._folder / FILES, "a") as probe:
            try:
                fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return (self._folder / "0").exists()

    @contextmanager
    def _lock(self, name: str, operation: int) -> Iterator[int]:
        """A thread may take a lock again, and may turn a shared one into an exclusive one."""
        file = self._folder / name
        before = _held.locks.get(file)
        if before and before[1] in (operation, fcntl.LOCK_EX):
            yield before[0]
            return
        self._folder.mkdir(exist_ok=True)
        descriptor = before[0] if before else os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            _held.locks[file] = descriptor, operation
            fcntl.flock(descriptor, operation)
            yield descriptor
        finally:
            if before:
                _held.locks[file] = before
                fcntl.flock(*before)
            else:
                del _held.locks[file]
                os.close(descriptor)

    @contextmanager
    def _watcher(self, locks: list[int]) -> Iterator[None]:
        """It shares the locks, and restores the files if its input ends without a line."""
        script = [sys.executable, "-IS", restore.__file__, self._root, self._folder]
        with subprocess.Popen(
            ["/bin/sh", "-c", 'read line || exec "$@"', "sh", *map(str, script)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=locks,
            start_new_session=True,
        ) as watcher:
            try:
                yield
            finally:
                watcher.communicate(b"\n")


def _folders(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]
