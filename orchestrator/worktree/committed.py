"""What a fingerprinted tree looks like once it is committed.

A fingerprint holds the bytes on disk and the files inside submodules. A commit holds normalised
line endings, LFS pointers and one entry for each submodule. No filter program is run to get from
one to the other, since a filter could put anything in the commit.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from orchestrator.worktree import lfs, seal_files
from orchestrator.worktree.git import (
    GITLINK,
    Entries,
    Git,
    content_id,
    differing,
    records,
    terminated,
)
from orchestrator.worktree.leftovers import is_cache

FOLDER = "040000"


def object_id(kind: str, content: bytes, algorithm: str) -> str:
    return _object_id(kind, len(content), [content], algorithm)


def _object_id(kind: str, size: int, pieces: Iterable[bytes], algorithm: str) -> str:
    digest = hashlib.new(algorithm, f"{kind} {size}\0".encode())
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def algorithm_of(id_: str) -> str:
    return "sha1" if len(id_) == 40 else "sha256"


def tree_id(entries: Entries, algorithm: str) -> str:
    """The id that git gives to a tree of these files, computed without storing anything."""
    top: dict[str, Any] = {}
    for path, entry in entries.items():
        *folders, name = path.split("/")
        node = top
        for folder in folders:
            node = node.setdefault(f"{folder}/", {})  # git sorts a folder as if it ended in /
        node[name] = entry

    def identify(node: dict[str, Any]) -> str:
        rows = []
        for key in sorted(node, key=lambda key: terminated([key])):
            mode, id_ = ("40000", identify(node[key])) if key[-1] == "/" else node[key].split()
            rows.append(terminated([f"{mode} {key.removesuffix('/')}"]) + bytes.fromhex(id_))
        return object_id("tree", b"".join(rows), algorithm)

    return identify(top)


def below(entries: Entries, folder: str) -> Entries:
    """The entries inside a folder, by their paths from there."""
    prefix = f"{folder}/"
    return {p.removeprefix(prefix): e for p, e in entries.items() if p.startswith(prefix)}


def counted(git: Git, entries: Entries, exact: bool) -> Entries:
    """A commit's entries, without the files that a fingerprint leaves out."""
    if not exact:
        return as_released(entries)
    seals = seal_files.among(git, entries)
    return {path: entry for path, entry in entries.items() if path not in seals}


def as_released(entries: Entries) -> Entries:
    """Version 0.1.0 went by names alone, and its open runs and its seals still do."""
    return {p: e for p, e in entries.items() if not (is_cache(p) or seal_files.has_seal_path(p))}


def _of_submodule(repository: Git, commit: str, exact: bool) -> Entries:
    return repository.entries(commit) if exact else as_released(repository.entries(commit))


def as_committed(
    git: Git,
    reader: Git,
    files: Entries,
    nested: Sequence[str],
    exact: bool,
    untouched: Sequence[str] = (),
) -> Entries:
    """`files` as `git` would commit them; `reader` has their content.

    A nested repository becomes one entry if its HEAD holds these very files, or if it is listed as
    `untouched`. Otherwise its files stay.
    """
    result, inner = dict(files), {}
    for folder in nested:
        if any(folder.startswith(f"{other}/") for other in nested):
            continue
        repository, own = Git(git.root / folder), below(files, folder)
        for path in own:
            del result[f"{folder}/{path}"]
        deeper = list(below(dict.fromkeys(nested, ""), folder))
        form, head = as_committed(repository, reader, own, deeper, exact), repository.commit()
        if head and (folder in untouched or form == _of_submodule(repository, head, exact)):
            inner[folder] = f"{GITLINK} {head}"
        else:
            inner.update({f"{folder}/{path}": entry for path, entry in form.items()})
    return _converted(git, reader, result) | inner


def expanded(git: Git, entries: Entries, folders: Sequence[str], exact: bool) -> Entries:
    """Replace the entries of these submodules by their files, where a checkout here has them."""
    result = dict(entries)
    for folder in sorted(folders):
        repository, entry = Git(git.root / folder), result.get(folder, "")
        checked_out = entry.startswith(GITLINK) and (repository.root / ".git").exists()
        if checked_out and (commit := repository.commit(content_id(entry))):
            del result[folder]
            files = _of_submodule(repository, commit, exact)
            result.update({f"{folder}/{path}": entry for path, entry in files.items()})
    return result


def folded(entries: Entries, folders: Iterable[str], algorithm: str) -> Entries:
    """Replace the files of these submodules by one entry each, which names their tree."""
    result = dict(entries)
    for folder in sorted(folders):
        if files := below(result, folder):
            for path in files:
                del result[f"{folder}/{path}"]
            result[folder] = f"{FOLDER} {tree_id(files, algorithm)}"
    return result


def _converted(git: Git, reader: Git, files: Entries) -> Entries:
    head = git.entries(git.commit())
    paths = [path for path in differing(head, files) if files.get(path, "").startswith("100")]
    if not paths:
        return files
    result = dict(files)
    edited = [path for path in paths if content_id(files[path]) != content_id(head.get(path, ""))]
    kinds = conversions(git, edited)
    blobs = reader.stream([content_id(files[path]) for path in kinds])
    shorter = {}  # the size of each file whose line endings git converts
    for (path, conversion), (size, pieces) in zip(kinds.items(), blobs, strict=True):
        mode, id_ = files[path].split()
        if conversion == "lfs":
            result[path] = f"{mode} {object_id('blob', _pointer(size, pieces), algorithm_of(id_))}"
        elif (converted := _size_as_text(pieces, conversion == "auto")) not in (None, size):
            shorter[path] = converted or 0
    blobs = reader.stream([content_id(files[path]) for path in shorter])
    for (path, size), (_, pieces) in zip(shorter.items(), blobs, strict=True):
        mode, id_ = files[path].split()
        result[path] = f"{mode} {_object_id('blob', size, _as_text(pieces), algorithm_of(id_))}"
    if git.setting("core.fileMode") == "false":
        for path in paths:
            mode = "100755" if head.get(path, "").startswith("100755") else "100644"
            result[path] = f"{mode} {content_id(result[path])}"
    return result


def conversions(git: Git, paths: Sequence[str]) -> dict[str, str]:
    """For each path that git converts, how: "lfs", "text", or "auto" (text unless binary)."""
    automatic = git.setting("core.autocrlf", "bool-or-str") in ("true", "input")
    asked = git("check-attr", "-z", "--stdin", "filter", "text", "eol", stdin=terminated(paths))
    values = records(asked)[2::3]
    found = {}
    for number, path in enumerate(paths):
        driver, text, eol = values[3 * number : 3 * number + 3]
        if driver == "lfs":
            found[path] = "lfs"
        elif text == "set" or (text == "unspecified" and eol != "unspecified"):
            found[path] = "text"
        elif text == "auto" or (text == "unspecified" and automatic):
            found[path] = "auto"
    return found


def _pointer(size: int, pieces: Iterator[bytes]) -> bytes:
    """What Git LFS commits. It leaves an empty file and a pointer as they are."""
    if size > lfs.MAX_POINTER:
        return lfs.pointer_to(pieces)
    content = b"".join(pieces)
    return content if not content or lfs.POINTER.fullmatch(content) else lfs.pointer_to([content])


def _size_as_text(pieces: Iterator[bytes], unless_binary: bool) -> int | None:
    size = 0
    for piece in _as_text(pieces):
        if unless_binary and b"\0" in piece:
            return None
        size += len(piece)
    return size


def _as_text(pieces: Iterator[bytes]) -> Iterator[bytes]:
    held = b""  # a CR whose LF may be in the next piece
    for piece in pieces:
        text = held + piece
        held = b"\r" if text.endswith(b"\r") else b""
        yield text.removesuffix(held).replace(b"\r\n", b"\n")
    yield held
