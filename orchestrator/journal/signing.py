"""This machine's Ed25519 key, and DSSE envelopes made with it. Not for the hook to import."""

import copy
import hmac
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import Error as SigningError
from securesystemslib.signer import CryptoSigner, SSlibKey

from orchestrator.errors import BadInput, ModegateError, Refused
from orchestrator.journal.chain import Event, canonical
from orchestrator.journal.home import machine_home

HEAD_TYPE = "application/vnd.modegate.head+json"


def sender_key_path(home: str, run: str) -> Path:
    """The key that a person trusted when they unpacked this run, which had closed elsewhere."""
    return Path(home, "runs", run, "sender.pub")


def public_key_path(home: str) -> Path:
    return Path(machine_home(home), "keys", "signing.pub")


def public_key(home: str) -> str:
    """The public half as PEM. The key is made on first use."""
    return _public_pem(_private_key(home))


def key_id(pem: str) -> str:
    return str(_load_public(pem).keyid)


def sign(home: str, payload_type: str, payload: object) -> dict[str, Any]:
    envelope = Envelope(canonical(payload).encode(), payload_type, {})
    envelope.sign(CryptoSigner(_private_key(home)))
    return dict(envelope.to_dict())


def verify(envelope: Any, payload_type: str, pem: str) -> Any:
    """The payload of an envelope that this key signed. Raises `Refused` for any other."""
    key = _load_public(pem)
    try:
        opened = Envelope.from_dict(copy.deepcopy(envelope))  # from_dict consumes its argument
        # Base64 has several spellings of the same bytes, and a changed byte must always show.
        if opened.to_dict() != envelope or opened.payload_type != payload_type:
            raise ValueError("not as it was written")
        opened.verify([key], threshold=1)
        return json.loads(opened.payload)
    except (SigningError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise Refused(
            f"The signature fails: it was changed, or key {key.keyid[:12]} did not make it."
        ) from error


def tag(home: str, purpose: str, content: bytes) -> str:
    """For what only this machine reads back: it shows that the holder of the key wrote it."""
    key = hmac.digest(_private_key(home).private_bytes_raw(), purpose.encode(), "sha256")
    return hmac.digest(key, content, "sha256").hex()


def head_claim(run: str, closing: Event) -> dict[str, Any]:
    """What a run's closing event signs: the previous event's hash, and its own other fields."""
    data = {name: value for name, value in closing.data.items() if name != "signature"}
    return {**closing.content(), "data": data, "run": run}


def _private_key(home: str) -> Ed25519PrivateKey:
    path = Path(machine_home(home), "keys", "signing.pem")
    try:
        if not path.exists():
            _generate(path)
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
        if not isinstance(key, Ed25519PrivateKey):
            raise ValueError("it is not an Ed25519 key")
        public, pem = public_key_path(home), _public_pem(key)
        if not public.exists() or public.read_text() != pem:
            public.write_text(pem)
    except (OSError, TypeError, UnsupportedAlgorithm, ValueError) as error:
        raise ModegateError(
            f"The signing key {path} cannot be used: {error}. "
            "Restore it, or move it away to have a new one made."
        ) from error
    return key


def _generate(path: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(pem)
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)  # unlike a rename, this never replaces a key in use
        except FileExistsError:
            pass


def _public_pem(key: Ed25519PrivateKey) -> str:
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_key().public_bytes(serialization.Encoding.PEM, form).decode()


def _load_public(pem: str) -> SSlibKey:
    try:
        return SSlibKey.from_crypto(serialization.load_pem_public_key(pem.encode()))
    except (UnsupportedAlgorithm, ValueError) as error:
        raise BadInput(
            "That is not a public key in PEM form. Use keys/signing.pub from the signer's "
            "Modegate state folder."
        ) from error
