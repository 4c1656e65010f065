"""Finds what an answer refers to: paths, lines and symbols. It reads the text and nothing else."""

import builtins
import keyword
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

_FILE = re.compile(
    r"(?:\w\.(?:py[ix]?|ipynb|[cm]?[jt]sx?|vue|svelte|s?css|html?|go|rs|java|kts?|scala|cs|swift|rb"
    r"|php|lua|dart|exs?|[ch](?:pp)?|cc|sh|sql|proto|tf|toml|ini|cfg|ya?ml|json|xml|csv|mdx?|rst|txt)"
    r"|(?:^|/)(?:Makefile|Dockerfile))$"
)
_PRODUCT = re.compile(r"(?:[A-Z][A-Za-z0-9]*|node|vue|next)\.js")
_SPAN = r"L?\d{1,18}(?:[-\u2013]L?\d{1,18})?"
_PLACE = re.compile(
    rf"(?P<path>.+?)(?:(?::|#(?=L))(?P<lines>{_SPAN}(?:,{_SPAN})*)(?::\d+(?:-\d+)?)?"
    r"|::?(?P<symbol>[A-Za-z_][\w.:]*)(?:\(\)|\[.*)?|#[\w-]+)?"
)
_SYMBOL = re.compile(r"((?:[^\W\d]|\$)[\w$]*(?:(?:\.|::|#)[\w$]+)*)(?:\(.*\))?")
_WORD = re.compile(r"`([^`\n]{1,500})`(?P<lines>:\d[\d-]*)?|(?:[^\s`\]\u2014\u2192|]|\](?!\())+")
# As in "a.py/b.py". Folders are often named like next.js, so that ending does not split.
_JOINED = re.compile(r"(\.(?:py|tsx?|go|rs|md)(?::\d{1,18})?)[/,](?=[^\W\d])")
_TEMPLATE = re.compile(r"[*?<>{}$=\"'\\]|\.\.\.|\w\(|\bpath/to/|\b(?:NAME|FILE|RUN|ID)\.")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+")
_LINES = rf"\b(?:lines? |(?=(?-i:L)\d))(?P<lines>{_SPAN}(?: (?:to|and) \d{{1,18}})?)"
_LINES_AFTER = re.compile(rf"[ ,(]*(?:(?:at|on) )?{_LINES}\b(?! (?:of|in) )", re.IGNORECASE)
_LINES_BEFORE = re.compile(rf"{_LINES} (?:of|in) $", re.IGNORECASE)
_NOUN = r"(?:(?:the )?(?:function|method|class|constant|variable|type|helper) )?"
# What stands between a symbol and the file that it is said to be in, and the other way round.
_IS_IN = re.compile(
    rf" {_NOUN}\(?(?:(?:is )?(?:(?P<defined>defined|declared|implemented) )?(?:lives )?"
    r"(?:in|at|from|on|see) (?:lines? \S+ (?:of|in) )?)?"
)
_HAS = re.compile(rf"(?:'s|:| has| contains| (?P<defined>defines|declares|implements)) {_NOUN}")
# A name that the answer calls missing, or only proposes, is not a citation.
_SAID_ABSENT_BEFORE = re.compile(
    r"(?:\b(?:no|neither|without|lacks?|create|add|a new|(?:consider|suggest|recommend) "
    r"(?:adding|creating))|(?:n['\u2019]t|not) (?:find|have))"
    r"(?: an?| any)?(?: (?:file|function|module)(?:,| called| named)?)? $",
    re.IGNORECASE,
)
_SAID_ABSENT_AFTER = re.compile(
    r" (?:does(?: not|n['\u2019]t) exist|is missing|(?:is|was)(?: not|n['\u2019]t) found)\b"
)
# After a bare comma, the next name also counts as missing only if the list ends with "or".
_ALSO_ABSENT = re.compile(r"(?:,? n?or(?: an?)?| with an?) |(?P<comma>, )")
_LIST_GOES_ON = re.compile(r"(?: ?[^\s,]*,)* n?or ")
_OPENERS, _CLOSERS = "([{<\"'*\u201c\u2018", ")]}>\"'*.,:;!?\u201d\u2019"
_LANGUAGE_WORDS = frozenset(
    {*dir(builtins), *keyword.kwlist, "true", "false", "null", "nil", "undefined", "self", "this"}
)


@dataclass
class Symbol:
    name: str
    start: int
    end: int
    defined: bool = False  # said to be defined in its file, not just to appear there


@dataclass
class Reference:
    path: str
    start: int
    end: int
    lines: list[int] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)


@dataclass
class Sentence:
    references: list[Reference] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)  # those not tied to one file


def sentences(text: str, exists: Callable[[str], bool]) -> Iterator[Sentence]:
    """`exists` settles whether an ambiguous word, such as `bin/run` or `and/or`, is a path."""
    fenced = False
    for line in text.splitlines():
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        for part in _SENTENCE_END.split(_JOINED.sub(r"\1 ", line)):
            sentence = _read(part, exists)
            if fenced:  # quoted code and examples name all sorts of things
                sentence = Sentence([found for found in sentence.references if found.lines])
            yield sentence


def _read(text: str, exists: Callable[[str], bool]) -> Sentence:
    found: list[Reference | Symbol] = []
    last_absent = None  # where the latest name that was said to be absent ends
    for word in _WORD.finditer(text):
        if word[0].isalnum() and not _FILE.search(word[0]):
            continue
        before, after = text[max(word.start() - 80, 0) : word.start()], text[word.end() :][:80]
        if item := _item(word, before, exists):
            said = _LINES_BEFORE.search(before) or _LINES_AFTER.match(after)
            if said and isinstance(item, Reference):
                item.lines += _numbers(said["lines"])
                item.end += said.end() if said.re is _LINES_AFTER else 0
            absent = _SAID_ABSENT_BEFORE.search(before) or _SAID_ABSENT_AFTER.match(after)
            if last_absent and not absent:
                absent = _ALSO_ABSENT.fullmatch(text, last_absent, word.start())
                if absent and absent["comma"]:
                    absent = _LIST_GOES_ON.match(text, item.end, item.end + 200)
            if not absent or (isinstance(item, Reference) and (item.lines or exists(item.path))):
                found.append(item)
            else:
                last_absent = item.end
    return _tied(text, found)


def _item(
    word: re.Match[str], before: str, exists: Callable[[str], bool]
) -> Reference | Symbol | None:
    quoted = word[1] is not None
    raw = word[1].strip() + (word["lines"] or "") if quoted else word[0]
    text = raw if quoted else raw.lstrip(_OPENERS).rstrip(_CLOSERS).removesuffix("'s")
    if not quoted and before.endswith("]"):  # the target of a Markdown link
        text = unquote(text)
    text = text.removeprefix("file://")
    if len(text) > 500 or "://" in text or not (place := _PLACE.fullmatch(text)):
        return None
    start = word.start() + (0 if quoted else len(raw) - len(raw.lstrip(_OPENERS)))
    end = word.end() if quoted else word.start() + len(raw.rstrip(_CLOSERS).removesuffix("'s"))
    path = _with_spaces(place["path"], before, exists)
    called = not quoted and raw.rstrip(".,;:").endswith("()")
    if not called and _is_path(path, exists, quoted=quoted, numbered=bool(place["lines"])):
        symbols = [Symbol(place["symbol"], start, end)] if place["symbol"] else []
        return Reference(path, start, end, _numbers(place["lines"] or ""), symbols)
    if quoted and (symbol := _SYMBOL.fullmatch(text)):
        return Symbol(symbol[1], start, end)
    return None


def _with_spaces(path: str, before: str, exists: Callable[[str], bool]) -> str:
    """Take in the words before a file's name, where they are part of its path."""
    if _FILE.search(path) and before.endswith(" ") and not exists(path):
        words = before.split()
        for count in (1, 2, 3):
            if exists(longer := " ".join([*words[-count:], path]).lstrip(_OPENERS)):
                return longer
    return path


def _is_path(path: str, exists: Callable[[str], bool], *, quoted: bool, numbered: bool) -> bool:
    if not any(map(str.isalnum, path)):
        return False
    if (numbered or "/" in path or "." in path or _FILE.search(path)) and exists(path):
        return True
    if _TEMPLATE.search(path) or (" " in path and not numbered):
        return False  # a pattern, a template or a command
    if path.startswith(("/", "~")) and not numbered:
        return False  # a route, or a file of the system
    if _FILE.search(path):
        return numbered or not (_PRODUCT.fullmatch(path) or path in ("Makefile", "Dockerfile"))
    top, slash, _ = path.partition("/")
    if numbered:
        return bool(slash) and (exists(top) or bool(re.search(r"\.[a-z]+$", path)))
    return quoted and bool(slash) and exists(top)


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def _tied(text: str, found: list[Reference | Symbol]) -> Sentence:
    """Tie each symbol to the neighbouring file that the words between them put it in."""
    sentence = Sentence([item for item in found if isinstance(item, Reference)])
    for place, item in enumerate(found):
        if isinstance(item, Reference):
            continue
        previous, following = found[max(place - 1, 0)], found[min(place + 1, len(found) - 1)]
        for file, start, end, link in (
            (following, item.end, following.start, _IS_IN),
            (previous, previous.end, item.start, _HAS),
        ):
            between = re.sub(r"[*\[]|,(?= )", "", text[start:end])
            if isinstance(file, Reference) and (words := link.fullmatch(between)):
                # In "returns `None` in a.py", the word is the language's and not the file's.
                item.defined = bool(words["defined"])
                if item.defined or item.name not in _LANGUAGE_WORDS:
                    file.symbols.append(item)
                break
        else:
            if item.name not in _LANGUAGE_WORDS:
                sentence.symbols.append(item)
    return sentence
