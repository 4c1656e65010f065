"""Converting a regular expression for paths into globs that match the same paths."""

import re
from itertools import product

_MOST = 200  # the most globs that one expression may become

# Placeholders for `^`, for `$`, for any text (slashes included), and for what no glob can express.
_START, _END, _DEEP, _UNKNOWN = "\x01", "\x02", "\x03", "\x04"
_TOKEN = re.compile(
    r"\\.|\[\^?(?:\\.|[^\]\\])*\]|\(\?(?:<\w+>|<?[:=!])?|\{\d+,?\d*\}\??|[*+?]\??|.", re.S
)
_CLASSES = {r"\d": "[0-9]", r"\w": "[A-Za-z0-9_]", r"\s": " "}
_IN_NAME = ("[^/]", r"[^\/]", r"[^/\\]", r"[^\\/]")


def to_globs(expression: str) -> tuple[list[str], bool]:
    """The globs, and whether they match every path that the expression does.

    A branch of the expression that no glob can express is left out.
    """
    try:
        # An invalid expression matches nothing.
        re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", expression))
        branches = _choices(_TOKEN.findall(expression)[::-1])
        known = [branch for branch in branches if _UNKNOWN not in branch]
        globs = [glob for branch in known for glob in _globs(branch)]
    except (re.error, OverflowError, RecursionError):
        return [], False
    return list(dict.fromkeys(globs)), len(known) == len(branches)


def _choices(tokens: list[str]) -> list[str]:
    """Every alternative up to the end of the current group. `tokens` is a stack."""
    finished: list[str] = []
    current = [""]
    while tokens and (token := tokens.pop()) != ")":
        if token == "|":
            finished, current = finished + current, [""]
            continue
        options = _atom(token, tokens)
        if tokens and re.match(r"[*+?]|\{\d", tokens[-1]):
            options = _repeated(token, options, tokens.pop())
        current = [start + option for start, option in product(current, options)]
        if len(finished) + len(current) > _MOST:
            raise OverflowError
    return finished + current


def _atom(token: str, tokens: list[str]) -> list[str]:
    if token.startswith("("):
        inner = _choices(tokens)
        return inner if re.fullmatch(r"\((\?(:|<\w+>))?", token) else [_UNKNOWN]
    if token in (".", *_IN_NAME):
        return ["?"]
    if token in ("^", "$"):
        return [_START if token == "^" else _END]
    if token.startswith("[") and len(token) > 1:
        return _class(token[1:-1])
    if token.startswith("\\") and token[-1].isalnum():
        return [_CLASSES.get(token, _UNKNOWN)]
    if token[-1] in "{}" or token in "*+?[":
        return [_UNKNOWN]
    return [f"[{token[-1]}]" if token[-1] in "*?[" else token[-1]]


def _class(members: str) -> list[str]:
    if re.search(r"^\^|^!|\\[\w\]]|[{}]", members):
        return [_UNKNOWN]
    rest = members.replace("\\", "").replace("/", "")
    return ["/"] * ("/" in members) + [f"[{rest}]"] * bool(rest)


def _repeated(token: str, options: list[str], quantifier: str) -> list[str]:
    if quantifier[0] == "?":
        return ["", *options]
    if quantifier[0] in "*+" and token in (".", *_IN_NAME):
        return ["?" * (quantifier[0] == "+") + (_DEEP if token == "." else "*")]
    exactly = re.fullmatch(r"\{(\d{1,2})\}\??", quantifier)
    return [options[0] * int(exactly[1])] if exactly and len(options) == 1 else [_UNKNOWN]


def _globs(branch: str) -> list[str]:
    text = branch.removeprefix(_START) if branch.startswith(_START) else _DEEP + branch
    text = text.removesuffix(_END) if text.endswith(_END) else text + _DEEP
    text = re.sub(f"[*]*{_DEEP}[*{_DEEP}]*", _DEEP, text)
    if not text or _START in text or _END in text or text.startswith("/") or text.endswith("/"):
        return []  # this branch cannot match the relative path of any file
    # "Any text" may stay within one name or span folders. At the start or end of a name, one glob
    # covers both cases. In the middle, each case needs its own glob.
    text = re.sub(f"(^|/){_DEEP}", r"\1**/*", text)
    text = re.sub(f"{_DEEP}(?=/|$)", "*/**", text)
    first, *rest = text.split(_DEEP)
    if 2 ** len(rest) > _MOST:
        raise OverflowError
    joints = product(("*", "*/**/*"), repeat=len(rest))
    globs = (first + "".join(map(str.__add__, joint, rest)) for joint in joints)
    return [f"./{glob}" if glob.startswith(("$", "~")) else glob for glob in globs]
