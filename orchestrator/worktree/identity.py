"""What tells a file or folder from its copies, and where a renamed one is likely to be."""

from __future__ import annotations

import os
import sys

from orchestrator.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# From Linux's statx(2). The layout is the same on every processor.
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_FIELD = -100, 0x800, 256, slice(80, 92)


def identity_of(path: str) -> str | None:
    """`INODE:BIRTH`, which a rename keeps and a copy does not. None if nothing is there.

    A deleted file's inode is soon used again, hence the time of birth. That part is empty where
    the file system keeps none. The device is left out, because its number can change at a reboot.
    """
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_ino}:{getattr(status, 'st_birthtime', None) or _birth_on_linux(path)}"


def _birth_on_linux(path: str) -> str:
    if sys.platform != "linux":
        return ""
    try:
        import ctypes

        statx, found = ctypes.CDLL(None).statx, ctypes.create_string_buffer(_STATX_SIZE)
    except (AttributeError, ImportError, OSError):
        return ""
    failed = statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found)
    filled = int.from_bytes(found.raw[:4], sys.byteorder)
    return found.raw[_BTIME_FIELD].hex() if not failed and filled & _STATX_BTIME else ""


def find_renamed(old: str, identity: str | None) -> str | None:
    """The folder that had this identity at `old`, if it is in one of the likely places."""
    inode, _, birth = (identity or "").partition(":")
    for folder in likely_places(old) if birth else ():
        try:
            if str(os.stat(folder).st_ino) == inode and identity_of(folder) == identity:
                return folder
        except OSError:
            pass
    return None


def likely_places(old: str) -> Iterator[str]:
    """The folders that `old` may have become. The caller tells which one it is, if any."""
    yield os.path.realpath(old)  # a link may have been left behind
    try:
        yield from roots.worktrees_above(os.getcwd())  # a process moves with its folder
    except OSError:
        pass
    renamed = old
    while (parent := os.path.dirname(renamed)) != renamed:
        below = old[len(renamed) :]
        try:
            with os.scandir(parent) as entries:
                beside = [e.path + below for e in entries if e.is_dir(follow_symlinks=False)]
        except OSError:
            beside = []
        yield from filter(os.path.isdir, beside)
        renamed = parent
