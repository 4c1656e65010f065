"""Puts back the files that a swap took out of a worktree. See `swaps.py`.

It is also a script, `python -IS restore.py ROOT FOLDER`, so it imports only the standard library.
Every step can be repeated: being killed here loses nothing either.
"""

import errno
import hashlib
import json
import os
import shutil
import sys
import time
from contextlib import suppress

MANIFEST = "manifest.json"


def layers(folder: str) -> list[str]:
    """The swaps that are in force, innermost first."""
    numbers = sorted((int(name) for name in os.listdir(folder) if name.isdigit()), reverse=True)
    return [os.path.join(folder, str(number)) for number in numbers]


def identity(file: str) -> str | None:
    """What a file or link holds. None for anything else."""
    if os.path.islink(file):
        return f"link {os.readlink(file)}"
    if not os.path.isfile(file):
        return None
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def written_at(file: str) -> int:
    return os.lstat(file).st_mtime_ns if os.path.lexists(file) else 0


def move(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # a linked worktree can be on another disk
            raise
        # The target's name appears only once the copy is whole.
        draft = f"{target}.modegate-copy"
        remove(draft)
        if os.path.isdir(source) and not os.path.islink(source):
            shutil.copytree(source, draft, symlinks=True)
        else:
            shutil.copy2(source, draft, follow_symlinks=False)
        os.rename(draft, target)
        remove(source)


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def make_newer(file: str, than_ns: int) -> None:
    """Compilers and bytecode caches go by a file's time, some of them in whole seconds."""
    when = max(time.time_ns(), (than_ns // 10**9 + 1) * 10**9)
    os.utime(file, ns=(when, when), follow_symlinks=False)


def put_back(root: str, layer: str) -> dict[str, str]:
    """Ends one swap. Returns each path that was written meanwhile, and where that version is."""
    written: dict[str, str] = {}
    if os.path.exists(os.path.join(layer, MANIFEST)):
        with open(os.path.join(layer, MANIFEST)) as stream:
            manifest = json.load(stream)
        originals, shown = manifest["originals"], manifest["shown"]
        shown_at = {path: written_at(os.path.join(root, path)) for path in shown}
        usual, replaceable, intact = set(manifest["expected"]), set(manifest["replaceable"]), set()
        numbers = {path: number for number, path in enumerate(originals)}
        for path, expected in shown.items():
            if path in numbers and not os.path.lexists(_saved(layer, numbers[path])):
                continue  # the original is in its place
            if identity(os.path.join(root, path)) == expected:
                os.unlink(os.path.join(root, path))
                intact.add(path)
            elif path not in originals:
                written[path] = os.path.join(root, path)
        for folder in sorted(manifest["folders"], reverse=True):
            with suppress(OSError):
                os.rmdir(os.path.join(root, folder))
        for path, number in numbers.items():
            saved, file = _saved(layer, number), os.path.join(root, path)
            if not os.path.lexists(saved):
                continue
            if path in replaceable and os.path.lexists(file):
                continue
            if obstacle := _in_the_way(root, path):
                written[path] = keep(root, obstacle, os.path.dirname(layer), obstacle in usual)
            elif path in shown and path not in intact:
                written[path] = ""  # it was deleted
            if path in shown:
                make_newer(saved, shown_at[path])
            move(saved, file)
        os.unlink(os.path.join(layer, MANIFEST))
    shutil.rmtree(layer)
    return written


def _saved(layer: str, number: int) -> str:
    return os.path.join(layer, f"original-{number}")


def _in_the_way(root: str, path: str) -> str | None:
    """Whatever is now at this path, or stands where one of its folders was."""
    if os.path.lexists(os.path.join(root, path)):
        return path
    while path := os.path.dirname(path):
        folder = os.path.join(root, path)
        if os.path.islink(folder) or os.path.isfile(folder):
            return path
    return None


def keep(root: str, path: str, folder: str, only_the_last: bool = False) -> str:
    target = os.path.join(folder, "kept", "last" if only_the_last else str(time.time_ns()), path)
    remove(target)
    move(os.path.join(root, path), target)
    return target


if __name__ == "__main__":
    for each in layers(sys.argv[2]):
        put_back(sys.argv[1], each)
