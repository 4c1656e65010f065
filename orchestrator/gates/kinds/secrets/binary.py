"""Looks for known formats of credentials in files that git calls binary, a piece at a time.

One NUL byte, or a large size, makes git call a file binary. Neither may hide a credential.
"""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

from orchestrator.gates.kinds.secrets import credentials
from orchestrator.worktree.git import GITLINK, LARGE, content_id
from orchestrator.worktree.tree import Worktree

_MASK = bytes(ord("a") if 32 <= byte < 127 else 0 for byte in range(256))
_READABLE = b"a" * 16
_OVERLAP = 1000  # bytes; a credential may lie across two pieces


def added(worktree: Worktree, before: str, entry: str) -> list[tuple[int, str, str]]:
    """The line, kind and text of each credential in a file, if it is binary or was before."""
    # A large file takes seconds, and the gate runs several times in a run.
    clean = worktree.scratch / "no-secrets" / content_id(entry)
    if clean.exists() or not (_is_binary(worktree, entry) or _is_binary(worktree, before)):
        return []
    found = {
        (number, kind, secret): None
        for number, text in _readable(_pieces(worktree, entry))
        for kind, secret in credentials.find(text, formats_only=True)
    }
    if not found:
        clean.parent.mkdir(exist_ok=True)
        clean.touch()
    return list(found)


def held(worktree: Worktree, entry: str, secrets: set[str]) -> set[str]:
    """Those of the secrets that a file holds."""
    found: set[str] = set()
    tail = b""
    for piece in _pieces(worktree, entry) if secrets else ():
        text = tail + piece
        found |= {secret for secret in secrets if secret.encode() in text}
        tail = text[-2 * _OVERLAP :]
    return found


def _is_binary(worktree: Worktree, entry: str) -> bool:
    size = worktree.sizes([entry]).get(entry, 0)
    return size > LARGE or (size > 0 and b"\0" in worktree.contents([content_id(entry)])[0])


def _pieces(worktree: Worktree, entry: str) -> Iterator[bytes]:
    """A file's content, with UTF-16 turned into UTF-8."""
    if not entry or entry.startswith(GITLINK):
        return
    pieces = worktree.pieces(content_id(entry))
    first = next(pieces, b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        texts = codecs.iterdecode(chain([first], pieces), "utf-16", "replace")
        yield from (text.encode() for text in texts)
    else:
        yield from chain([first], pieces)


def _readable(pieces: Iterable[bytes]) -> Iterator[tuple[int, str]]:
    """Each run of 16 or more printable characters, with the number of its line."""
    number, tail = 1, b""
    for piece in pieces:
        text = tail + piece
        mask, end = text.translate(_MASK) + b"\0", 0
        while (start := mask.find(_READABLE, end)) >= 0:
            number += text.count(b"\n", end, start)
            end = mask.index(0, start)
            yield number, text[start:end].decode()
        number += text.count(b"\n", end)
        tail = text[mask.rfind(0, 0, -1) + 1 :][-_OVERLAP:]
