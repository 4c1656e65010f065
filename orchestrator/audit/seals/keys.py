"""The public keys that a verifier trusts, and the seals that they open."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from orchestrator.audit.seals.statement import Statement
from orchestrator.engine.moves.statement import PAYLOAD_TYPE, PREDICATE_TYPE
from orchestrator.errors import BadInput, Refused
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from orchestrator.worktree.git import Entries, Git, content_id

MAX_BYTES = 64 << 20
SIGNERS = ".modegate/signers"
_SIGNER = re.compile(rf"{re.escape(SIGNERS)}/[^/]+\.pub")


@dataclass
class Keys:
    pems: dict[str, str] = field(default_factory=dict)  # by key id
    names: dict[str, str] = field(default_factory=dict)  # the file that each came from
    unusable: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.pems or self.unusable)

    @classmethod
    def given(cls, paths: Sequence[Path]) -> "Keys":
        """Each path is a key, or a folder of `.pub` files."""
        keys = cls()
        for path in paths:
            files = sorted(path.glob("*.pub")) if path.is_dir() else [path]
            if not files:
                raise BadInput(f"The folder {path} has no public key. A key's name ends in .pub.")
            for file in files:
                if not keys._add(str(file), read_file(file, "public key")):
                    raise BadInput(
                        f"{file} is not a public key in PEM form. Use keys/signing.pub from the "
                        "signer's Modegate state folder."
                    )
        return keys

    @classmethod
    def own(cls) -> "Keys":
        if not (file := signing.public_key_path(state_home())).exists():
            raise BadInput(
                "This machine has no signing key. Give the signer's public key with --key."
            )
        return cls.given([file])

    def add_signers(self, git: Git, entries: Entries) -> None:
        """Those of a commit. One damaged file must not stop every branch, so it is only noted."""
        paths = [path for path in entries if _SIGNER.fullmatch(path)]
        files = [path for path in paths if entries[path].startswith("100")]
        contents = dict(zip(files, git.blobs([content_id(entries[p]) for p in files]), strict=True))
        self.unusable += [path for path in paths if not self._add(path, contents.get(path, b""))]

    def open(self, content: bytes) -> tuple[str, Statement]:
        """The id of the key that signed a seal, and what it states. Raises `Refused`."""
        try:
            envelope = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise Refused(f"The seal is damaged: it is not JSON ({error}).") from error
        try:
            key = str(envelope["signatures"][0]["keyid"])
        except (LookupError, TypeError) as error:
            raise Refused("The seal is damaged: it has no signature.") from error
        if key not in self.pems:
            raise Refused(f"The signature fails: key {key[:12]} is not one of the trusted keys.")
        payload = signing.verify(envelope, PAYLOAD_TYPE, self.pems[key])
        try:
            return key, Statement.model_validate(payload)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise Refused(
                f"The signed statement is not a {PREDICATE_TYPE} seal (see its '{where}'). "
                "If a newer Modegate made it, upgrade."
            ) from error

    def _add(self, name: str, content: bytes) -> bool:
        pem = content.decode("utf-8-sig", "replace")
        try:
            key = signing.key_id(pem)
        except BadInput:
            return False
        self.pems[key], self.names[key] = pem, name
        return True


def read_file(file: Path, what: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"The {what} {file} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise BadInput(f"{file} is over the limit of {MAX_BYTES >> 20} MiB for a {what}.")
    return content
