"""Keeps tokens, passwords and file contents out of the record."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MASK = "***"
MAX_COMMAND = 2000

_NAMES = ("token", "secret", "passw", "passphrase", "pwd", "key", "credential", "auth", "_pass")
_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|[_-]pwd|[_-]pass|credentials?|[_-]auth"
    r"|(?:api|access|private|secret|signing)[_-]?key|_key)"
)
# In `test_token: assert ...` the name is a test's, and what follows is why it failed.
_NOT_A_TEST = r"\b(?!test\w{0,200}: )"
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s'"&;,]+)"""

# Each pattern keeps its first group and masks the rest. It is compiled only when one of its
# lower-case hints is present, because compiling them all would slow every hook.
_PATTERNS: tuple[tuple[tuple[str, ...], str], ...] = (
    (("private key",), r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\s\S]*?(?:-----END[^\n]*|\Z)"),
    (("://",), r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)"),
    (("://",), r"(://)[\w-]{20,500}(?=@)"),
    (("authorization", "cookie"), r"(?i)(\b(?:authorization|cookie)['\"]?:(?!:) *['\"]?)[^'\"\n]+"),
    (("bearer ",), r"(?i)(\bbearer )[\w.~+/=-]{8,}"),
    (_NAMES, rf"(?i)({_NOT_A_TEST}\w{{0,60}}?{_NAME}['\"]? ?(?:=(?!=)|:(?!:)) ?){_VALUE}"),
    (_NAMES, rf"(?i)((?:--[\w-]{{0,30}}|\bset \S{{0,100}}){_NAME} +)(?![-=<>|]){_VALUE}"),
    (("curl", "wget", "http"), r"( (?:-u ?|--user[ =])['\"]?[^\s:]{0,200}:)[^\s'\"]+"),
    (("mysql", "mariadb"), rf"(\b(?:mysql|mariadb)\w* [^\n|;&]{{0,300}}?(?<= )-p){_VALUE}"),
    (("sshpass", "login"), rf"(\b(?:sshpass|login) [^\n|;&]{{0,300}}?(?<= )-p ?){_VALUE}"),
    (("redis-cli",), rf"(\bredis-cli [^\n|;&]{{0,300}}?(?<= )-a ){_VALUE}"),
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "pypi-", "hf_"),
        r"()\b(?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_)[A-Za-z0-9][\w-]{19,}",
    ),
    (
        ("sk-", "k_live_", "k_test_", "xox", "aiza"),
        r"()\b(?:sk-|[sr]k_(?:live|test)_|xox[a-z]-|AIza)[\w-]{16,}",
    ),
    (("akia", "asia"), r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (("eyj",), r"()\beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*"),
)


def mask(text: str) -> str:
    lowered = text.lower()
    for hints, pattern in _PATTERNS:
        if any(hint in lowered for hint in hints):
            text = re.sub(pattern, rf"\1{MASK}", text)
    return text


def mask_all(value: Any) -> Any:
    """A JSON value with every string in it masked."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {key: mask_all(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_all(item) for item in value]
    return value


def mask_command(command: str) -> str:
    """A command as it is recorded: masked, bounded, and without here-documents."""
    # Masking sees more than is kept, so that the cut cannot leave half of a token readable.
    kept = command[: 2 * MAX_COMMAND]
    if "<<" in kept:
        heredoc = r"(<<-? *\\?['\"]?(\w+)['\"]?[^\n]*\n)[\s\S]*?(^\t*\2$|\Z)"
        kept = re.sub(heredoc, r"\1[omitted]\n\3", kept, flags=re.MULTILINE)
    kept = mask(kept)
    if len(kept) > MAX_COMMAND or len(command) > 2 * MAX_COMMAND:
        return f"{kept[:MAX_COMMAND]} [omitted]"
    return kept
