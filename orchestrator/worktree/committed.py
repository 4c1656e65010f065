"""What a fingerprinted tree looks like once it is committed.

A fingerprint holds the bytes on disk and the files inside submodules. A commit holds normalised
line endings, LFS pointers and one entry for each submodule. No filter program is run to get from
one to the other, since a filter could put anything in the commit.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

from orchestrator.worktree.git import (
    GITLINK,
    Entries,
    Git,
    content_id,
    differing,
    records,
    terminated,
)
from orchestrator.worktree.leftovers import is_cache, is_seal

_LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"


def object_id(kind: str, content: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, f"{kind} {len(content)}\0".encode() + content).hexdigest()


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


def counted(entries: Entries) -> Entries:
    """A commit's entries, without the files that a fingerprint always leaves out."""
    return {p: e for p, e in entries.items() if not (is_cache(p) or is_seal(p))}


def as_committed(
    git: Git, reader: Git, files: Entries, nested: Sequence[str], untouched: Sequence[str] = ()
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
        form, head = as_committed(repository, reader, own, deeper), repository.commit()
        if head and (folder in untouched or form == counted(repository.entries(head))):
            inner[folder] = f"{GITLINK} {head}"
        else:
            inner.update({f"{folder}/{path}": entry for path, entry in form.items()})
    return _converted(git, reader, result) | inner


def expanded(git: Git, entries: Entries, folders: Sequence[str]) -> Entries:
    """Replace the entries of these submodules by their files, where a checkout here has them."""
    result = dict(entries)
    for folder in sorted(folders):
        repository, entry = Git(git.root / folder), result.get(folder, "")
        checked_out = entry.startswith(GITLINK) and (repository.root / ".git").exists()
        if checked_out and (commit := repository.commit(content_id(entry))):
            del result[folder]
            files = counted(repository.entries(commit))
            result.update({f"{folder}/{path}": entry for path, entry in files.items()})
    return result


def _converted(git: Git, reader: Git, files: Entries) -> Entries:
    head = git.entries(git.commit())
    paths = [path for path in differing(head, files) if files.get(path, "").startswith("100")]
    if not paths:
        return files
    result = dict(files)
    conversions = _conversions(git, paths)
    contents = reader.blobs([content_id(files[path]) for path in conversions])
    for (path, conversion), content in zip(conversions.items(), contents, strict=True):
        mode, id_ = files[path].split()
        if id_ != content_id(head.get(path, "")):
            stored = _convert(content, conversion)
            result[path] = f"{mode} {object_id('blob', stored, algorithm_of(id_))}"
    if git.setting("core.fileMode") == "false":
        for path in paths:
            mode = "100755" if head.get(path, "").startswith("100755") else "100644"
            result[path] = f"{mode} {content_id(result[path])}"
    return result


def _conversions(git: Git, paths: Sequence[str]) -> dict[str, str]:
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


def _convert(content: bytes, conversion: str) -> bytes:
    if conversion == "lfs":
        return _LFS_POINTER.format(hashlib.sha256(content).hexdigest(), len(content)).encode()
    if conversion == "auto" and b"\0" in content:
        return content
    return content.replace(b"\r\n", b"\n")
