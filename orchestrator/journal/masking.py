"""Keeps tokens, passwords and file contents out of the record.

People approve what they read in masked text, so only a secret's value is hidden: never what
follows it, a command inside it, or a sentence that happens to mention a token.
"""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Spans = Iterator[tuple[int, int]]
    Finder = Callable[[re.Match[str]], Spans]

MASK = "***"
MAX_COMMAND = 2000

_NAMES = ("token", "secret", "passw", "passphrase", "pwd", "key", "credential", "auth", "_pass")
_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|[_-]pwd|[_-]pass|credentials?|[_-]auth"
    r"|(?:api|access|private|secret|signing)[_-]?key|_key)"
)
# In `test_token: assert ...` the name is a test's, and what follows is why it failed.
_NOT_A_TEST = r"\b(?!test\w{0,200}: )"
# An unquoted value ends where a shell would end the word, or start a command.
_BARE = r"""(?!\()(?:[^\s'"`&;,|<>()$]|\$(?![({])|[()](?=\w))+"""
_QUOTED = r""""[^"\n]*"|'[^'\n]*'"""
_OPERATOR = r"[;&|<>]|`|\$[({]"
_WORD = r"(?:[A-Za-z][a-z]{0,14}(?:-[a-z]{1,14})?|(?:[A-Z][a-z]{2,9}){2}|[A-Z]{1,5}|\d{1,3})"
_SCHEME = r"""['"]?(?:[a-z-]{3,12}|aws4-hmac-sha256) +"""
_FILE = r"[A-Za-z_./-]{1,200}\.[a-z]{1,4}(?::\d+)*"
# What stands where a value would, in code and in sentences about an option.
_NO_VALUE = (
    r"\$[A-Z_]+|None|null|[Tt]rue|[Ff]alse|str|string"
    r"|an?|and|as|flag|for|from|in|is|it|on|option|or|the|to|was|with"
    r"|empty|expired|invalid|missing|optional|required"
)


def _at(pattern: str, text: str, start: int) -> re.Match[str] | None:
    return re.compile(pattern).match(text, start)


def _group(found: re.Match[str]) -> Spans:
    yield found.span(1)


def _generated(found: re.Match[str]) -> Spans:
    """A token with a known prefix, but not a name such as `sk-learn-pipeline-example`."""
    if not re.fullmatch(r"(?:[a-z]{1,14}[_-]){2,}[a-z]{1,14}", found[1]):
        yield found.span(1)


def _value(found: re.Match[str]) -> Spans:
    """The word or the quoted text that follows a match."""
    text, start = found.string, found.end()
    if quoted := _at(_QUOTED, text, start):
        inner = quoted[0][1:-1]
        operator = re.search(_OPERATOR, inner)
        # In `echo "token="; ls; echo "done"`, the quote after the name closes a string.
        closes = text.count(text[start], max(start - 300, 0), start) % 2
        runs = text[start] == '"' and ("`" in inner or "$(" in inner)
        if inner[:1].isspace() or re.fullmatch(r"\$[A-Z_]+|\$\{\w+\}", inner):
            return
        if not operator or not (closes or runs or re.search(r"\s", inner)):
            yield quoted.span()
        elif before := inner[: operator.start()].rstrip():
            yield start + 1, start + 1 + len(before)
    elif (bare := _at(_BARE, text, start)) and not re.fullmatch(_NO_VALUE, bare[0]):
        yield bare.span()


def _value_unless_prose(found: re.Match[str]) -> Spans:
    """After a colon comes a value in YAML or a header, and more words in a sentence."""
    text, start = found.string, found.end()
    # `${TOKEN:?}` and `${TOKEN:-}` are a shell's, and hold no value.
    if text.endswith("${", 0, found.start()) and _at(r"\?|[-+=][}$]", text, start):
        return
    goes_on = _at(rf"{_WORD}(?:[.!?)](?!\S)|'[a-z]{{1,2}} |[,;]? \w++(?![:=]))", text, start)
    # People choose ordinary words for passwords, but tokens and keys are generated.
    if not goes_on and "pass" not in found[0].lower():
        in_sentence = re.search(r"\w\w[ /]\Z", text[max(found.start() - 3, 0) : found.start()])
        names = f"{_FILE}|{_WORD}" if in_sentence else _FILE
        goes_on = _at(rf"""(?:{names})[.:]?(?![^\s'",;)])""", text, start)
    if not goes_on:
        yield from _value(found)


def _credentials(found: re.Match[str]) -> Spans:
    """What follows a scheme such as `Basic`: one token, or the values of `name=value` pairs."""
    if _at(r"""[\w-]{1,100}=[^\s='"]|[\w-]{1,100}="\w""", found.string, found.end()):
        yield from _pairs(found)
    else:
        # A word is prose, unless it ends a header that names a well-known scheme.
        header = re.search(r"(?i): *['\"]?(?:basic|bearer|token) +$", found[0])
        end = r"(?= \w)" if header else r"""(?![^\s'",;)])"""
        if not _at(rf"(?:{_FILE}|{_WORD})[.:!?]?{end}", found.string, found.end()):
            yield from _value(found)


def _pairs(found: re.Match[str]) -> Spans:
    start = found.end()
    while pair := _at(
        rf'[\w.%-]{{1,100}}=("[\w./+=@ -]*"|{_BARE})(?:[;,] ?)?', found.string, start
    ):
        if not re.match(r"(?i)(?:path|domain|expires|max-age|samesite)=", pair[0]):
            yield pair.span(1)
        start = pair.end()


def _cookies(found: re.Match[str]) -> Spans:
    yield from list(_pairs(found)) or _value_unless_prose(found)


def _key_lines(found: re.Match[str]) -> Spans:
    """The base64 after a key's first line, however it is indented, quoted or cut short."""
    text = found.string
    for run in re.compile(r"[A-Za-z0-9+/]+=*").finditer(text, *found.span(1)):
        random = len(run[0]) >= 16 and re.search(r"[0-9+]", run[0]) and not run[0].islower()
        last = len(run[0]) > 3 and _at(r"(?:\s|\\n){1,20}-----END", text, run.end())
        if random or last or len(run[0]) >= 60:
            yield run.span()


# Each pattern finds a place, and its function the secrets there. A pattern is compiled only when
# one of its lower-case hints is present, because compiling them all would slow every hook.
_RULES: tuple[tuple[tuple[str, ...], str, Finder], ...] = (
    (
        ("private key",),
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([\s\S]*?)(?:-----END|\Z)",
        _key_lines,
    ),
    (("://",), r"""://[^\s/:@]{0,200}:((?:(?!&&|\$\()[^\s/;|`'"<>]){1,500})@""", _group),
    (("://",), r"://([\w-]{20,500})@", _group),
    (("authorization",), rf"(?i)\bauthorization['\"]?: *{_SCHEME}", _credentials),
    (
        ("authorization",),
        rf"(?i)\bauthorization['\"]?:(?!:) *+(?!{_SCHEME}(?:[*$]|[\w-]{{1,100}}=))",
        _value_unless_prose,
    ),
    (("cookie",), r"(?i)\bcookie['\"]?:(?!:) *['\"]?", _cookies),
    (("bearer ",), r"(?i)\bbearer (?=[\w.~+/=-]{8})", _credentials),
    (_NAMES, rf"(?i)\b\w{{0,60}}?{_NAME}['\"]? ?=(?!=) ?", _value),
    (_NAMES, rf"(?i){_NOT_A_TEST}\w{{0,60}}?{_NAME}['\"]? ?:(?!:) ?", _value_unless_prose),
    (_NAMES, rf"(?i)(?:--[\w-]{{0,30}}|\bset \S{{0,100}}){_NAME} +(?![-=])", _value),
    (("curl", "wget", "http"), r""" (?:-u ?|--user[ =])'[^\s:']{0,200}:([^\s']+)""", _group),
    (("curl", "wget", "http"), r""" (?:-u ?|--user[ =])"?[^\s:']{0,200}:""", _value),
    (("mysql", "mariadb"), r"\b(?:mysql|mariadb)\w{0,20} [^\n|;&]{0,300}?(?<= )-p", _value),
    (("sshpass", "login"), r"\b(?:sshpass|login) [^\n|;&]{0,300}?(?<= )-p ?", _value),
    (("redis-cli",), r"\bredis-cli [^\n|;&]{0,300}?(?<= )-a ", _value),
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "pypi-", "hf_"),
        r"\b((?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_)[A-Za-z0-9][\w-]{19,})",
        _generated,
    ),
    (
        ("sk-", "k_live_", "k_test_", "xox", "aiza"),
        r"\b((?:sk-|[sr]k_(?:live|test)_|xox[a-z]-|AIza)[\w-]{16,})",
        _generated,
    ),
    (("akia", "asia"), r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b", _group),
    (("eyj",), r"\b(eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*)", _group),
)


def mask(text: str) -> str:
    lowered = text.lower()
    for hints, pattern, finder in _RULES:
        if any(hint in lowered for hint in hints):
            text = _hide(text, re.compile(pattern), finder)
    return text


def _hide(text: str, pattern: re.Pattern[str], finder: Finder) -> str:
    kept, done, position = [], 0, 0
    while found := pattern.search(text, position):
        for start, end in finder(found):
            kept.append(text[done:start])
            done = end
        position = max(done, found.end())
    return MASK.join([*kept, text[done:]])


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
    cut = len(kept) < len(command)
    if "<<" in kept:
        # With no closing line, `<<` may be a shift or quoted text, and commands may follow it.
        end = r"^\t*\2$|\Z" if cut else r"^\t*\2$"
        heredoc = rf"((?<!<)<<-? *\\?['\"]?(\w++)['\"]?[^\n]*\n)[\s\S]*?({end})"
        kept = re.sub(heredoc, r"\1[omitted]\n\3", kept, flags=re.MULTILINE)
    kept = mask(kept)
    if cut or len(kept) > MAX_COMMAND:
        return f"{kept[:MAX_COMMAND]} [omitted]"
    return kept
