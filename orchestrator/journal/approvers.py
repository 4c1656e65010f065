"""The people in `.modegate/allowed_signers`, and which of them a signature is from.

`ssh-keygen` alone decides whether a signature is good. The file is read here for what it cannot
say: which names and keys are one person, and who could still sign.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.errors import Refused
from orchestrator.journal.answers import NAMESPACE, Answer, claim_of, ssh_keygen
from orchestrator.journal.chain import now
from orchestrator.journal.snapshot import ApproverFiles

ALLOWED, REVOKED = ".modegate/allowed_signers", ".modegate/revoked_keys"
_KRL = b"SSHKRL\n\0"  # how OpenSSH's binary revocation list begins
_KEY = r"(?P<type>(?:ssh|ecdsa|sk)-\S+)[ \t]+(?P<key>[A-Za-z0-9+/]+=*)(?:[ \t].*)?"
_DATE = r"\d{8}(?:\d{4}(?:\d\d)?)?"
_OPTION = rf'(?i:cert-authority|namespaces="[^"]*"|valid-(?:after|before)="{_DATE}Z?")'
_LINE = re.compile(
    rf'(?P<names>"[^"]+"|[^\s"]+)[ \t]+(?:(?P<options>{_OPTION}(?:,{_OPTION})*)[ \t]+)?{_KEY}'
)


@dataclass(frozen=True)
class Quorum:
    """`count` different people, each with a name that fits the patterns in `by`."""

    by: Sequence[str] = ("*",)
    count: int = 1


@dataclass(frozen=True)
class Approver:
    """Whoever made a signature. `labels` are all the names and keys that are the same person."""

    name: str
    labels: frozenset[str]


@dataclass(frozen=True)
class _Entry:
    names: list[str]
    key: str  # its fingerprint
    public: str
    options: dict[str, str]

    @property
    def is_authority(self) -> bool:
        return "cert-authority" in self.options

    def is_usable(self, time: str) -> bool:
        after, before = (
            self.options.get(f"valid-{end}", default).rstrip("Zz").ljust(14, "0")
            for end, default in (("after", "0"), ("before", "9"))
        )
        namespaces = self.options.get("namespaces", "*").split(",")
        return after <= _stamp(time) <= before and _fits([NAMESPACE], namespaces)


class Approvers:
    def __init__(self, files: ApproverFiles | None) -> None:
        self._allowed = files["allowed"] if files else ""
        self._revoked = b64decode(files["revoked"]) if files else b""
        parsed = {number: _entry(line) for number, line in _lines(self._allowed)}
        self._entries = [entry for entry in parsed.values() if entry]
        self.bad_lines = [number for number, entry in parsed.items() if not entry]

    @staticmethod
    def pin(allowed: bytes, revoked: bytes) -> ApproverFiles:
        """The two files as JSON, and as ssh-keygen reads them, however an editor saved them."""

        def plain(content: bytes) -> str:
            return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")

        revoked = revoked if revoked.startswith(_KRL) else plain(revoked).encode()
        return ApproverFiles(allowed=plain(allowed), revoked=b64encode(revoked).decode())

    @property
    def bad_revocations(self) -> list[int]:
        """The lines that are no key. With one, ssh-keygen accepts no signature at all."""
        return [number for number, key in self._listed_as_revoked() if not key]

    def identify(self, answer: Answer, by: Sequence[str], also_at: str | None = None) -> Approver:
        """Who signed, or `Refused`. The key must be valid when it signed, and `also_at` then."""
        times = {_stamp(time) for time in (claim_of(answer)["time"], also_at) if time}
        with TemporaryDirectory(prefix="modegate-") as folder:
            allowed, revoked, signature = (Path(folder, name) for name in ("a", "r", "s"))
            allowed.write_text(self._allowed, encoding="utf-8")
            revoked.write_bytes(self._revoked)
            signature.write_text(answer["signature"])

            def ask(what: str, *more: str | Path) -> tuple[bool, str]:
                common = "-Y", what, "-n", NAMESPACE, "-s", signature
                done = ssh_keygen(*common, *more, stdin=answer["claim"])
                return (False, done.stderr) if done.returncode else (True, done.stdout)

            fits, said = ask("check-novalidate")
            if not fits:
                raise Refused("The signature was not made for this answer, or is damaged.")
            key = said.split()[-1]
            names = [
                n for e in self._entries if e.key == key and not e.is_authority for n in e.names
            ]
            if "-CERT " in said:
                found, said = ask("find-principals", "-f", allowed, f"-Overify-time={min(times)}")
                names = said.splitlines() if found else []
            if not names:
                raise Refused(f"Key {key} is not in {ALLOWED}.")
            labels = _joined([{key, *names}, *self._people])[0]
            eligible = [name for name in names if _fits([name], by)]
            if not (eligible and _fits(labels, by)):
                raise Refused(f"{names[0]} may not answer this, which is for {', '.join(by)}.")
            for name in eligible:
                verify = "verify", "-f", allowed, "-r", revoked, "-I", name
                results = [ask(*verify, f"-Overify-time={time}") for time in times]
                if not (failures := [said for good, said in results if not good]):
                    return Approver(name, frozenset(labels))
        # It names the cause of each refusal but for a revocation.
        causes = re.findall(r"(?m)^.*?:\d+: (key .*?)\r?$", failures[0])
        cause = causes[0] if causes else f"it is revoked in {REVOKED}, or has a faulty line"
        raise Refused(f"The key of {name} ({key}) does not count: {cause}.")

    def available(self, by: Sequence[str], but: Iterable[str] = ()) -> list[str]:
        """One name for each person who could sign now, except those with a label in `but`."""
        done, time, found = set(but), now(), dict[str, str]()
        for entry in self._entries:
            if not entry.is_authority and entry.is_usable(time) and entry.key not in self._refused:
                person = next(labels for labels in self._people if entry.key in labels)
                names = [name for name in entry.names if _fits([name], by)]
                if names and _fits(person, by) and done.isdisjoint(person):
                    found.setdefault(min(person), names[0])
        return list(found.values())

    @property
    def has_authority(self) -> bool:
        """Whether there may be people whom the file does not name."""
        return any(entry.is_authority for entry in self._entries)

    @cached_property
    def _people(self) -> list[set[str]]:
        return _joined({e.key, *e.names} for e in self._entries if not e.is_authority)

    @cached_property
    def _refused(self) -> set[str | None]:
        if not self._revoked.startswith(_KRL):
            return {key for _, key in self._listed_as_revoked()}
        with TemporaryDirectory(prefix="modegate-") as folder:
            (revoked := Path(folder, "r")).write_bytes(self._revoked)
            (keys := Path(folder, "k")).write_text("".join(f"{e.public}\n" for e in self._entries))
            verdicts = ssh_keygen("-Q", "-f", revoked, keys, stdin="").stdout.splitlines()
        good = {
            e.key for e, said in zip(self._entries, verdicts, strict=False) if said[-2:] == "ok"
        }
        return {entry.key for entry in self._entries if entry.key not in good}

    def _listed_as_revoked(self) -> Iterator[tuple[int, str | None]]:
        text = "" if self._revoked.startswith(_KRL) else self._revoked.decode(errors="replace")
        for number, line in _lines(text):
            found = re.fullmatch(_KEY, line)
            yield number, _fingerprint(found["type"], found["key"]) if found else None


def count_people(labels: Iterable[Iterable[str]]) -> int:
    """How many people these approvers are."""
    return len(_joined(set(each) for each in labels))


def _joined(groups: Iterable[set[str]]) -> list[set[str]]:
    """Groups that share a name or a key are one person. The first group stays first."""
    people: list[set[str]] = []
    for group in groups:
        same = [person for person in people if not person.isdisjoint(group)]
        if same:
            people = [person for person in people if person is same[0] or person not in same]
            same[0].update(group, *same[1:])
        else:
            people.append(set(group))
    return people


def _fits(names: Iterable[str], patterns: Sequence[str]) -> bool:
    """As in OpenSSH: `*` and `?`, and a match of a pattern after `!` outweighs any other."""
    matched = [
        pattern
        for name in names
        for pattern in patterns
        if fnmatchcase(name, pattern.removeprefix("!").replace("[", "[[]"))
    ]
    return bool(matched) and not any(pattern.startswith("!") for pattern in matched)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield number, line


def _entry(line: str) -> _Entry | None:
    found = _LINE.fullmatch(line)
    if "\0" in line or not (found and (key := _fingerprint(found["type"], found["key"]))):
        return None
    options = re.findall(r'([\w-]+)(?:="([^"]*)")?', found["options"] or "")
    names = [name for name in found["names"].strip('"').split(",") if name[:1] not in "!"]
    return _Entry(names, key, f"{found['type']} {found['key']}", {k.lower(): v for k, v in options})


def _fingerprint(type: str, encoded: str) -> str | None:
    try:
        key = b64decode(encoded, validate=True)
    except ValueError:
        return None
    if not key[4:].startswith(type.encode()):
        return None
    return "SHA256:" + b64encode(sha256(key).digest()).decode().rstrip("=")


def _stamp(time: str) -> str:
    """A record's time as ssh-keygen writes one."""
    return re.sub(r"\D", "", time)[:14]
