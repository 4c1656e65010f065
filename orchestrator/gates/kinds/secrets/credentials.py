"""Recognises credentials in a line of text: by a known format, or by looking random."""

import re
from collections.abc import Iterator
from itertools import pairwise

from detect_secrets.filters.heuristic import is_sequential_string
from detect_secrets.plugins.aws import AWSKeyDetector
from detect_secrets.plugins.azure_storage_key import AzureStorageKeyDetector
from detect_secrets.plugins.discord import DiscordBotTokenDetector
from detect_secrets.plugins.github_token import GitHubTokenDetector
from detect_secrets.plugins.gitlab_token import GitLabTokenDetector
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString
from detect_secrets.plugins.mailchimp import MailchimpDetector
from detect_secrets.plugins.npm import NpmDetector
from detect_secrets.plugins.openai import OpenAIDetector
from detect_secrets.plugins.private_key import PrivateKeyDetector
from detect_secrets.plugins.pypi_token import PypiTokenDetector
from detect_secrets.plugins.sendgrid import SendGridDetector
from detect_secrets.plugins.slack import SlackDetector
from detect_secrets.plugins.square_oauth import SquareOAuthDetector
from detect_secrets.plugins.stripe import StripeDetector
from detect_secrets.plugins.telegram_token import TelegramBotTokenDetector
from detect_secrets.plugins.twilio import TwilioKeyDetector

PRIVATE_KEY = PrivateKeyDetector.secret_type

# The detectors' patterns are used directly: detect-secrets' own scan obeys allowlist comments,
# which an agent can write, and can send a finding to its provider to verify it.
_DETECTORS = (
    AWSKeyDetector(), AzureStorageKeyDetector(), DiscordBotTokenDetector(), GitHubTokenDetector(),
    GitLabTokenDetector(), MailchimpDetector(), NpmDetector(), OpenAIDetector(),
    PrivateKeyDetector(), PypiTokenDetector(), SendGridDetector(), SlackDetector(),
    SquareOAuthDetector(), StripeDetector(), TelegramBotTokenDetector(), TwilioKeyDetector(),
)  # fmt: skip
_FORMATS = (
    *((detector.secret_type, pattern) for detector in _DETECTORS for pattern in detector.denylist),
    (PRIVATE_KEY, re.compile(r"BEGIN ENCRYPTED PRIVATE KEY")),
    ("GitHub Token", re.compile(r"github_pat_\w{40,}")),
    ("API Key", re.compile(r"sk-(?:ant|proj)-[\w-]{32,}")),
    ("Google API Key", re.compile(r"AIza[\w-]{35}")),
    ("Access Token", re.compile(r"(?:npm|hf)_[A-Za-z0-9]{34,}")),
    ("JSON Web Token", re.compile(r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,}")),
)
_URL_PASSWORD = re.compile(r"://[^\s:/@'\"]*:([^\s/@'\"]+)@(?!localhost\b|127\.0\.0\.1\b)")
_PLACEHOLDER = re.compile(
    r"^[$%<{*.]|^(?:my|your|the|db)?[_-]?"
    r"(?:p|pw|pwd|pass|passw(?:or)?d|secret|token|test|changeme|example|postgres|guest|bar|x+)$",
    re.IGNORECASE,
)
# A whole quoted word, or a bare one that is assigned, as in .env and YAML files.
_VALUE = re.compile(
    r"""(["'`])(?:Bearer |Basic )?(?P<quoted>[^\s"'`]{12,200})\1"""
    r"""|(?:[=:] *|Bearer )(?P<bare>[\w+/-]{12,200}={0,2})(?=[\s,;&"']|$)"""
)
_NAME = re.compile(r"([\w.-]+)[\W]{0,8}(?:(?:str|string|bytes|Bearer)\W{1,4})?[bur]?$")
_SECRET_NAME = re.compile(
    r"secret|token|passw|pwd|credential|auth(?!or$)|key(?!word|board)", re.IGNORECASE
)
_PUBLIC_NAME = re.compile(
    r"(?i:hash|sha\d|md5|digest|checksum|integrity|fingerprint|etag|commit|cache|pub(?:lic)?[_-]?key)"
    r"|(?i:(?:idempotency|primary|foreign|partition|sort|routing|s3|object)[_-]?key$)"
    r"|(?:\b|_)(?i:id|keyid|sig|sha|h1|rev)$|[a-z]Id$"
)
_LABELLED_HASH = re.compile(r"(?:sha\d+|md5|h1|blake\w+)[-:=]|data:|\$\w+\$|\w+://", re.IGNORECASE)
_TYPE_NAME = re.compile(r"[A-Z][a-z]{3,}[A-Z][a-z]{2,}$")  # as in `key: Ed25519PrivateKey`
_BASE64 = re.compile(r"[\w+/-]{24,}={0,2}", re.ASCII)
_HEX = re.compile(r"[0-9a-f-]{24,}", re.IGNORECASE)
_ENTROPY = Base64HighEntropyString().calculate_shannon_entropy
# Some of the patterns take quadratic time, so a minified line is read in overlapping pieces.
_PIECE, _OVERLAP = 2000, 400


def find(line: str, *, formats_only: bool = False) -> Iterator[tuple[str, str]]:
    """The kind and the text of each likely credential, known formats first."""
    for start in range(0, max(len(line) - _OVERLAP, 1), _PIECE - _OVERLAP):
        piece = line[start : start + _PIECE]
        yield from _by_format(piece)
        if not formats_only:
            yield from _by_randomness(piece)


def _by_format(text: str) -> Iterator[tuple[str, str]]:
    for kind, pattern in _FORMATS:
        for match in pattern.finditer(text):
            # A match in the middle of a word, such as a hash, is a coincidence.
            if not (match[0][0].isalnum() and re.search(r"(?<!\\)[^\W_]$", _before(match, 2))):
                yield kind, match[0]
    for match in _URL_PASSWORD.finditer(text):
        if not _PLACEHOLDER.match(match[1]):
            yield "Password in a URL", match[0]


def _by_randomness(text: str) -> Iterator[tuple[str, str]]:
    for match in _VALUE.finditer(text):
        value = match["quoted"] or match["bare"]
        name = named[1] if (named := _NAME.search(_before(match, 60))) else ""
        if _PUBLIC_NAME.search(name) or _LABELLED_HASH.match(value) or is_sequential_string(value):
            continue
        if match["bare"] and _TYPE_NAME.search(value):
            continue
        if _SECRET_NAME.search(name):
            mixed = _HEX.fullmatch(value) or _mixing(value) >= (0.3 if _has_digit(value) else 0.45)
            if mixed and _ENTROPY(value) >= 3 and not re.search(r"\$\{|\{\{|\{\w+\}", value):
                yield "High-entropy string", value
        # Unless its name suggests a secret, a hex value is far more often a hash.
        elif _BASE64.fullmatch(value) and _ENTROPY(value) > 4 and _mixing(value) >= 0.35:
            yield "High-entropy string", value


def _before(match: re.Match[str], length: int) -> str:
    return match.string[max(match.start() - length, 0) : match.start()]


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _mixing(text: str) -> float:
    """How often adjacent characters differ in class: about 0.6 if random, 0.2 in identifiers."""
    words = re.findall(r"[^\W_]+", re.sub(r"[A-Z](?=[a-z]{3})", "a", text))
    pairs = [pair for word in words for pair in pairwise(word)]
    turns = sum((a.isdigit(), a.isupper()) != (b.isdigit(), b.isupper()) for a, b in pairs)
    return turns / max(len(pairs), 1)
