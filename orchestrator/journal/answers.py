"""A person's signed answer: what it claims, and the `ssh-keygen` that makes and checks it."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypedDict

from orchestrator.errors import BadInput, CannotCheck, Refused
from orchestrator.journal.chain import canonical, digest, now
from orchestrator.journal.masking import mask

NAMESPACE = "modegate"  # keeps a signature from serving as one on a commit, and the reverse
FORMAT = 1
MAX_REASON = 4_000
MAX_SIZE = 100_000  # of a claim or a signature
_MAX_TITLE = 200
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", re.ASCII)


class Question(TypedDict):
    """One asking of one request. `request` is its event's hash, and so covers the record so far."""

    run: str
    step: str
    gate: str | None
    request: str
    subject: str
    tree: str  # of a commit of the files that it is about, or empty
    title: str
    lines: Sequence[str]


class Claim(TypedDict):
    format: int
    run: str
    step: str
    gate: str | None
    request: str
    subject: str
    tree: str
    title: str
    shown: str  # the digest of the title and the lines
    answer: Literal["approve", "reject"]
    reason: str
    time: str


class Answer(TypedDict):
    """`claim` is the very text that was signed: a `Claim`, as JSON."""

    claim: str
    signature: str


def naming(question: Question) -> dict[str, Any]:
    """The part of a claim that says which question it answers."""
    named: dict[str, Any] = {key: value for key, value in question.items() if key != "lines"}
    shown = digest([question["title"], list(question["lines"])])
    return {**named, "title": question["title"][:_MAX_TITLE], "shown": shown}


def sign(question: Question, granted: bool, reason: str, key: str) -> Answer:
    """`key` is a key's file, or a public key as git's config spells one. See `ssh-keygen -Y`."""
    if len(reason) > MAX_REASON:
        raise BadInput(f"The reason is over {MAX_REASON:,} characters. Shorten it.")
    said = {"answer": "approve" if granted else "reject", "reason": mask(reason), "time": now()}
    claim = canonical({"format": FORMAT, **naming(question), **said})
    with TemporaryDirectory(prefix="modegate-") as folder:
        file, message = Path(os.path.expanduser(key)), Path(folder, "claim")
        if key.startswith(("key::", "ssh-")) and " " in key:
            (file := Path(folder, "key.pub")).write_text(key.removeprefix("key::") + "\n")
        elif not os.path.isfile(file):
            raise BadInput(f"There is no key file '{key}'. Give your SSH key with --sign KEY.")
        message.write_text(claim)
        # With the terminal left to it, as it may ask for a passphrase or a touch.
        if ssh_keygen("-q", "-Y", "sign", "-n", NAMESPACE, "-f", file, message).returncode:
            raise BadInput(
                f"ssh-keygen could not sign with {key}. Give a private key, or a public one whose "
                "private half is in your SSH agent."
            )
        return Answer(claim=claim, signature=message.with_suffix(".sig").read_text())


def claim_of(answer: Any) -> Claim:
    """What an answer from anywhere claims, with no check of its signature."""
    try:
        parts = answer["claim"], answer["signature"]
        if all(
            isinstance(part, str) and part.isascii() and len(part) <= MAX_SIZE for part in parts
        ):
            claim: Claim = json.loads(parts[0])
            # One spelling only, so that no other reader finds another meaning in it.
            if canonical(claim) == parts[0] and _is_claim(claim):
                return claim
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        pass
    raise Refused("That is not a signed answer. If a newer Modegate made it, upgrade.")


def _is_claim(claim: Any) -> bool:
    texts = {**claim, "format": "", "gate": claim["gate"] or ""}
    return (
        claim.keys() == Claim.__required_keys__
        and all(isinstance(text, str) for text in texts.values())
        and claim["format"] == FORMAT
        and claim["answer"] in ("approve", "reject")
        and bool(_TIME.fullmatch(claim["time"]))
    )


def ssh_keygen(
    *arguments: str | Path, stdin: str | None = None
) -> subprocess.CompletedProcess[str]:
    """With `stdin`, all its output is captured. Dates are in UTC, so that every machine agrees."""
    try:
        return subprocess.run(
            ["ssh-keygen", *arguments],
            input=stdin,
            capture_output=stdin is not None,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "TZ": "UTC"},
            check=False,
        )
    except OSError as error:
        raise CannotCheck(
            f"Signed answers need ssh-keygen, which cannot be run: {error.strerror}. "
            "Install OpenSSH's client, 8.9 or later."
        ) from error
