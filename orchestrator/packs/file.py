"""A pack's bytes: one line with the signed manifest, then the parts that it lists.

Every byte is signed or hashed. See docs/portable-runs.md.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated, Any

from pydantic import BaseModel, StringConstraints, ValidationError

from orchestrator.audit.seals.keys import Keys
from orchestrator.audit.verifying.checker import Checker
from orchestrator.audit.verifying.export_file import read_events
from orchestrator.audit.verifying.legality import Broken
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput, Refused
from orchestrator.journal import signing
from orchestrator.journal.chain import Event, canonical
from orchestrator.journal.shapes import MadeCommits
from orchestrator.worktree.apart import Draft
from orchestrator.worktree.git import PIECE
from orchestrator.worktree.travel.cargo import COMMITS, TREES, Cargo

FORMAT = 1
PAYLOAD_TYPE = "application/vnd.modegate.pack+json"
MAX_BYTES = 1 << 30
RECORD = "record"
PARTS = (RECORD, COMMITS, TREES)
_MAX_MANIFEST = 16 << 20
_FolderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class Part(BaseModel):
    size: int
    sha256: str


class Stop(BaseModel):
    """How a worker's turn ended. Such texts may quote code, so they go here and not to Temporal."""

    turn: str
    state: str  # that of the driver's `Ending`
    message: str
    shown: dict[str, list[str]]  # by request: what an approver reads


class Manifest(BaseModel):
    format: int = FORMAT
    run: str
    seq: int  # of the record's last event
    head: str  # that event's hash
    git: Cargo
    made: dict[str, Any]  # a `MadeCommits`
    options: dict[str, Any]  # those of the driver's `Options` that travel
    drafts: dict[_FolderName, Draft] = {}  # their trees are among those of `git`
    cannot_run: list[str] = []  # the gates that could not run where it was packed
    stop: Stop | None = None
    parts: dict[str, Part] = {}

    @property
    def made_commits(self) -> MadeCommits:
        made = self.made
        return MadeCommits(own=made["own"], elsewhere=made["elsewhere"], complete=made["complete"])


@dataclass(frozen=True)
class Pack:
    """One whose signature and hashes hold. `folder` has a file for each part."""

    manifest: Manifest
    key: str  # the signer's, as PEM
    folder: Path

    def events(self) -> Iterator[Event]:
        return read_events(self.folder / RECORD)

    @cached_property
    def run(self) -> Run:
        """The run as the pack has it. Its record is checked as `modegate verify` would."""
        checker = Checker()
        try:
            for event in self.events():
                checker.feed(event)
        except Broken as error:
            raise Refused(f"The record in the pack does not verify. {error}") from error
        run, manifest = checker.run, self.manifest
        if not (run and run.id.isascii() and run.id.isalnum() and run.workflow):
            raise Refused("The pack has no record of a workflow's run. Pack the run again.")
        if (run.id, checker.seq, checker.head) != (manifest.run, manifest.seq, manifest.head):
            raise Refused("The pack's record is not the one that it names. Pack the run again.")
        return run


def write(file: Path, manifest: Manifest, folder: Path, home: str) -> None:
    """The file appears only once it is whole, and only its owner can read it."""
    for name in PARTS:
        with open(folder / name, "rb") as part:
            digest = hashlib.file_digest(part, "sha256").hexdigest()
        manifest.parts[name] = Part(size=(folder / name).stat().st_size, sha256=digest)
    line = canonical(signing.sign(home, PAYLOAD_TYPE, manifest.model_dump())).encode() + b"\n"
    size = len(line) + sum(part.size for part in manifest.parts.values())
    if size > MAX_BYTES or len(line) > _MAX_MANIFEST:
        raise Refused(
            f"The pack would be over the limit of {MAX_BYTES >> 30} GiB, or of "
            f"{_MAX_MANIFEST >> 20} MiB for its list of files. Finish the run here."
        )
    if file.exists() and not file.is_file():
        raise BadInput(f"{file} is not a plain file. Give the name of one for the pack.")
    draft = file.resolve().with_name(f".modegate-{secrets.token_hex(4)}.part")
    try:
        draft.touch(0o600, exist_ok=False)
        try:
            with open(draft, "wb") as stream:
                stream.write(line)
                for name in PARTS:
                    with open(folder / name, "rb") as part:
                        shutil.copyfileobj(part, stream)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file.resolve())
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"{file} cannot be written: {error.strerror}. Give another path.") from error


@contextmanager
def opened(file: Path, keys: Keys) -> Iterator[Pack]:
    """The parts are copied as they are checked, so a later edit of the file changes nothing."""
    if not file.is_file():
        raise BadInput(f"There is no file {file}. Give one that `modegate pack` wrote.")
    if file.stat().st_size > MAX_BYTES:
        raise BadInput(f"{file} is over the limit of {MAX_BYTES >> 30} GiB for a pack.")
    with TemporaryDirectory(prefix="modegate-") as folder:
        with open(file, "rb") as stream:
            manifest, key = _manifest(file, stream.readline(_MAX_MANIFEST), keys)
            whole = all(_copy(stream, manifest.parts[name], Path(folder, name)) for name in PARTS)
            if not whole or stream.read(1):
                raise _edited(file)
        yield Pack(manifest, key, Path(folder))


def _manifest(file: Path, line: bytes, keys: Keys) -> tuple[Manifest, str]:
    try:
        envelope = json.loads(line)
        signer = str(envelope["signatures"][0]["keyid"])
        if envelope["payloadType"] != PAYLOAD_TYPE:
            raise ValueError("another type")
        as_written = canonical(envelope).encode() + b"\n"
    except (LookupError, RecursionError, TypeError, ValueError) as error:
        raise Refused(
            f"{file} is not a pack, or its first line was changed. Give a file as "
            "`modegate pack` wrote it."
        ) from error
    if signer not in keys.pems:
        raise Refused(
            f"The pack is signed by key {signer[:12]}, which is not trusted here. If you trust the "
            "machine that made it, give that machine's keys/signing.pub with --key."
        )
    try:
        payload = signing.verify(envelope, PAYLOAD_TYPE, keys.pems[signer])
    except Refused as error:
        raise _edited(file) from error
    if line != as_written:
        raise _edited(file)
    try:
        manifest = Manifest.model_validate(payload)
    except ValidationError:
        manifest = None
    if not manifest or manifest.format != FORMAT or manifest.parts.keys() != set(PARTS):
        raise Refused(f"The pack is not of format {FORMAT}. Upgrade Modegate to read it.")
    return manifest, keys.pems[signer]


def _copy(stream: IO[bytes], part: Part, file: Path) -> bool:
    digest, left = hashlib.sha256(), part.size
    with open(file, "wb") as copy:
        while left > 0 and (piece := stream.read(min(left, PIECE))):
            digest.update(piece)
            copy.write(piece)
            left -= len(piece)
    return digest.hexdigest() == part.sha256


def _edited(file: Path) -> Refused:
    return Refused(
        f"The pack {file.name} was changed or cut short after it was signed. Copy it again as a "
        "binary file, or pack the run again."
    )


def trusted(home: str, given: list[Path] | None) -> Keys:
    """The keys that were given, and this machine's if it has one."""
    own = signing.public_key_path(home)
    return Keys.given([*(given or ()), *([own] if own.exists() else [])])
