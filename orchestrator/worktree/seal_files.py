"""Recognises seals among a project's files. They are the only tracked files that no tree holds."""

import base64
import json
import os
import re
from pathlib import Path

from orchestrator.worktree.git import LARGE, Entries, Git, content_id

PAYLOAD_TYPE = "application/vnd.in-toto+json"
PREDICATE_TYPE = "urn:modegate:seal:v1"
FOLDER = ".modegate/seals"
_PATH = re.compile(rf"{re.escape(FOLDER)}/[^/]+\.json$")


def has_seal_path(path: str) -> bool:
    return _PATH.match(path) is not None


def is_seal(content: bytes) -> bool:
    """By its form alone: other people's seals are signed with keys that are not at hand."""
    try:
        envelope = json.loads(content)
        statement = json.loads(base64.b64decode(envelope["payload"]))
        return (
            envelope.keys() == {"payload", "payloadType", "signatures"}
            and (envelope["payloadType"], statement["predicateType"])
            == (PAYLOAD_TYPE, PREDICATE_TYPE)
            and [set(each) for each in envelope["signatures"]] == [{"keyid", "sig"}]
        )
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def on_disk(root: Path) -> list[str]:
    names = sorted(os.listdir(root / FOLDER)) if (root / FOLDER).is_dir() else []
    files = {path: root / path for name in names if has_seal_path(path := f"{FOLDER}/{name}")}
    return [
        path
        for path, file in files.items()
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGE
        if is_seal(file.read_bytes())
    ]


def among(git: Git, entries: Entries) -> set[str]:
    paths = [p for p, entry in entries.items() if has_seal_path(p) and entry.startswith("100")]
    blobs = git.stream([content_id(entries[path]) for path in paths])
    return {
        path
        for path, (size, pieces) in zip(paths, blobs, strict=True)
        if size <= LARGE and is_seal(b"".join(pieces))
    }
