"""Files in Git LFS. One that the run leaves alone stands in its trees as its pointer."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from orchestrator.worktree.git import PIECE, Entries, Git, content_id, records, terminated

POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:(\w{64})\nsize \d+\n"
)
MAX_POINTER = 200  # bytes

# Path -> its `entry`, its `pointer`, and the file's `status` when it last matched that pointer.
Assets = dict[str, dict[str, Any]]


def pointer_to(pieces: Iterable[bytes]) -> bytes:
    digest, size = hashlib.sha256(), 0
    for piece in pieces:
        digest.update(piece)
        size += len(piece)
    version = "version https://git-lfs.github.com/spec/v1"
    return f"{version}\noid sha256:{digest.hexdigest()}\nsize {size}\n".encode()


def staged(git: Git, tracked: Entries) -> Assets:
    files = [path for path, entry in tracked.items() if entry.startswith("100")]
    rows = records(git("check-attr", "-z", "--stdin", "filter", stdin=terminated(files)))
    paths = [path for path, driver in zip(rows[::3], rows[2::3], strict=True) if driver == "lfs"]
    blobs = git.stream([content_id(tracked[path]) for path in paths])
    return {
        path: {"entry": tracked[path], "pointer": text.decode(), "status": None}
        for path, (size, pieces) in zip(paths, blobs, strict=True)
        if size <= MAX_POINTER and POINTER.fullmatch(text := b"".join(pieces))
    }


def untouched(root: Path, assets: Assets) -> Entries:
    """The assets whose files match their pointers. Updates each one's `status`."""
    found = {}
    for path, asset in assets.items():
        file = root / path
        if not file.is_file() or file.is_symlink():
            continue
        now = file.stat()
        status = [now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns]
        if status != asset["status"]:
            # A second write within one tick of the clock could leave the status as it is.
            settled = now.st_ctime < time.time() - 1
            same_size = asset["pointer"].endswith(f" {now.st_size}\n")
            if not same_size or pointer_to(_pieces(file)).decode() != asset["pointer"]:
                continue
            asset["status"] = status if settled else None
        mode = "100755" if now.st_mode & 0o100 else "100644"
        found[path] = f"{mode} {content_id(asset['entry'])}"
    return found


def stored(git: Git, pointer: str) -> Path:
    """Where Git LFS keeps the content behind a pointer."""
    id_ = pointer.partition("sha256:")[2][:64]
    return git.path("objects").parent / "lfs/objects" / os.path.join(id_[:2], id_[2:4], id_)


def _pieces(file: Path) -> Iterator[bytes]:
    with open(file, "rb") as stream:
        while piece := stream.read(PIECE):
            yield piece
