"""Where a pinned bundle lies on this machine, and the proof that it is still its commit.

The folder of a commit has `files/`, and in `objects/` the commit and its trees as git hashes them.
Each is checked against the id that leads to it, so only the pin is trusted, and git is not needed.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from orchestrator.journal.home import state_home

MAX_ENTRIES, MAX_BYTES = 5_000, 32 << 20
LINK, _FOLDER, _SUBMODULE = 0o120000, 0o040000, 0o160000
Read = Callable[[str], bytes]  # an object's content, by its id


class Unusable(Exception):
    """Its text says what is wrong with the bundle's content."""


def folder_of_commit(rev: str) -> Path:
    return Path(state_home(), "bundles", rev)


def files_of_commit(rev: str) -> Path:
    return folder_of_commit(rev) / "files"


def is_cached(path: Path) -> bool:
    return path.is_relative_to(Path(state_home(), "bundles"))


def fault(rev: str) -> str | None:
    """How the fetched copy of a commit differs from that commit, if it does."""
    try:
        verify(folder_of_commit(rev), rev)
    except Unusable as error:
        return str(error)
    except OSError as error:
        return f"{Path(error.filename or '').name} cannot be read"
    return None


def verify(folder: Path, rev: str) -> None:
    top = folder / "files"
    listed = dict(entries(rev, lambda id_: _content(folder / "objects" / id_)))
    found = {
        path.relative_to(top).as_posix()
        for parent, folders, files in os.walk(top)
        for path in (Path(parent, name) for name in (*folders, *files))
        if path.is_symlink() or not path.is_dir()
    }
    for name in sorted(found ^ listed.keys()):
        raise Unusable(f"{name} was {'added' if name in found else 'removed'}")
    for name, (mode, id_) in listed.items():
        path = top / name
        content = os.fsencode(os.readlink(path)) if path.is_symlink() else _content(path)
        if path.is_symlink() != (mode == LINK) or _id_of("blob", content, rev) != id_:
            raise Unusable(f"{name} was edited")
        if mode == LINK and not Path(os.path.realpath(path)).is_relative_to(top.resolve()):
            raise Unusable(f"the link {name} leads out of the bundle")


def entries(rev: str, read: Read) -> Iterator[tuple[str, tuple[int, str]]]:
    """Each file of a commit, with its mode and id. Submodules are left out."""
    entry = re.compile(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(rev) // 2), re.DOTALL)
    commit = _checked("commit", rev, read)
    pending, count = [("", commit[5 : 5 + len(rev)].decode())], 0
    while pending:
        folder, tree = pending.pop()
        for digits, raw, id_ in entry.findall(_checked("tree", tree, read)):
            name, mode = os.fsdecode(raw), int(digits, 8)
            if (count := count + 1) > MAX_ENTRIES:
                raise Unusable(f"it is over the limit of {MAX_ENTRIES:,} files and folders")
            if "/" in name or name.lower() in (".", "..", ".git"):
                raise Unusable(f"no file may be named {folder}{name}")
            if mode == _FOLDER:
                pending.append((f"{folder}{name}/", id_.hex()))
            elif mode != _SUBMODULE:
                yield folder + name, (mode, id_.hex())


def _checked(kind: str, id_: str, read: Read) -> bytes:
    if _id_of(kind, content := read(id_), id_) != id_:
        raise Unusable(f"its {kind} {id_[:12]} was edited")
    return content


def _content(path: Path) -> bytes:
    """What could not have been fetched, such as a pipe, is not read. Its id will then differ."""
    return path.read_bytes() if path.stat().st_size <= MAX_BYTES and path.is_file() else b"\0"


def _id_of(kind: str, content: bytes, like: str) -> str:
    algorithm = "sha1" if len(like) == 40 else "sha256"
    return hashlib.new(algorithm, f"{kind} {len(content)}\0".encode() + content).hexdigest()
