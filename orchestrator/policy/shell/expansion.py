"""Turns words into the arguments that a program gets, judging the commands inside them."""

from __future__ import annotations

import os
import re

from orchestrator.policy.effects import EXECUTE, RAW_EVAL
from orchestrator.policy.shell import patterns, variables
from orchestrator.policy.shell.effect_log import PIPE
from orchestrator.policy.shell.syntax import Arithmetic, Array, Parameter, Substitution, Text, Word
from orchestrator.policy.shell.values import ANY, BREAK, NAME, NUMBER, known, numeric

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.shell.interface import Shell

_KEPT = "\ud804"  # marks a word that stays an argument even if it is empty
_SPLIT = patterns.AS_GLOB | dict.fromkeys(b" \t\n", ord(BREAK))
_ASSIGNED = r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--"
_MAX_TRIMMED = 512
_SET_BY_BASH = ("BASH_", "FUNCNAME", "DIRSTACK", "PWD", "OLDPWD")


def arguments(shell: Shell, word: Word) -> list[str]:
    if len(word) == 1 and isinstance(word[0], Text):
        text = word[0].text
        if word[0].quoted or text.translate(patterns.AS_WRITTEN) == text:
            shell.spend(len(text))
            return [text]
    state = shell.state
    found = []
    for choice in patterns.expand_braces(_marked(shell, word)):
        shell.spend(len(choice))
        if shell.zsh:
            choice = patterns.without_named_folder(choice)
        for field in patterns.expand_tilde(choice, state.value("HOME"), state.folder).split(BREAK):
            if field:
                loose = "shopt -s" in state.facts
                pattern = field.replace(_KEPT, "")
                found += shell.lister.glob(pattern, state.folders, loose, deep=shell.zsh)
    return found


def text_of(shell: Shell, word: Word) -> str:
    """The word as one string, neither split nor globbed: an assignment's value, or a heredoc."""
    pieces = [_value(shell, word, index) for index in range(len(word))]
    first = word[0] if word else None
    if isinstance(first, Text) and not first.quoted and "~" in first.text:
        marked = first.text.translate(patterns.AS_WRITTEN)
        expanded = patterns.expand_tilde(marked, shell.state.value("HOME"), shell.state.folder)
        pieces[0] = expanded.translate(patterns.AS_TEXT)
    return "".join(pieces).replace(BREAK, " ")


def evaluate(shell: Shell, expression: str, seen: tuple[str, ...] = ()) -> None:
    """Judges arithmetic. Bash evaluates variables in it, and runs `$(...)` in their subscripts."""
    if "$" in expression or "`" in expression or len(seen) > 8:
        shell.evaluates_unknown(expression)
        return
    if ANY in expression or NAME in expression:
        shell.log.add(RAW_EVAL if shell.spells_subscript else EXECUTE, f"(({expression}))")
    assigns = re.search(_ASSIGNED, expression)
    for name, initialised in re.findall(r"(?<![\w#])([A-Za-z_]\w*)(\s*=(?!=))?", expression):
        shell.spend(len(name))
        # An unset variable counts as zero, but bash or the environment may have set this one.
        preset = name == "_" or name in os.environ or name.startswith(_SET_BY_BASH)
        value = shell.state.value(name) if preset else shell.state.facts.get(name, "")
        if not initialised and not numeric(value) and name not in seen:
            evaluate(shell, value, (*seen, name))
        if assigns:
            variables.assign(shell, name, NUMBER if initialised or numeric(value) else ANY)


def _marked(shell: Shell, word: Word) -> str:
    """The word's value, with stand-ins for the characters that are still to be expanded."""
    pieces = []
    for index, part in enumerate(word):
        value = _value(shell, word, index)
        if isinstance(part, Arithmetic | Array):
            pieces.append(value)
        elif part.quoted:
            vanishes = isinstance(part, Parameter) and part.name == "@" and not value
            pieces.append("" if vanishes else _KEPT + value.replace(BREAK, BREAK + _KEPT))
        elif isinstance(part, Text):
            pieces.append(value.translate(patterns.AS_WRITTEN))
        elif shell.zsh and isinstance(part, Parameter) and ANY not in value and part.name != "*":
            pieces.append(value)  # zsh neither splits nor globs a variable
        else:
            split = _split(value, shell.state.facts.get("IFS"))
            pieces.append(split.translate(patterns.AS_TEXT) if shell.zsh else split)
    return "".join(pieces)


def _split(value: str, separators: str | None) -> str:
    if separators is not None and (separators.strip() or " " in value) and not numeric(value):
        value = ANY
    # An unknown value may contain spaces, so it may be followed by another unknown word.
    return value.translate(_SPLIT).replace(ANY, ANY + BREAK + ANY)


def _value(shell: Shell, word: Word, index: int) -> str:
    part = word[index]
    if isinstance(part, Text):
        value = part.text
    elif isinstance(part, Arithmetic):
        evaluate(shell, text_of(shell, part.expression))
        value = NUMBER
    elif isinstance(part, Array):
        items(shell, part)
        value = ANY
    elif isinstance(part, Substitution):
        printed = shell.substitute(part)
        value = PIPE if part.process else printed.replace(BREAK, "").rstrip("\n")
    elif _leaves_temporary_folder(shell, part, word[index + 1 : index + 2]):
        value = ANY
    else:
        value = _parameter(shell, part)
    shell.spend(len(value))
    return value


def items(shell: Shell, array: Array) -> list[str]:
    values = [value for item in array.items for value in arguments(shell, item)]
    for item in array.items:
        if isinstance(item[0], Text) and item[0].text.startswith("["):
            evaluate(shell, text_of(shell, item).rpartition("]")[0])
            values = [ANY]
    return values


def _leaves_temporary_folder(shell: Shell, part: Parameter, following: Word) -> bool:
    """Whether a path that starts with an unset $TMPDIR must be treated as unknown.

    An unset $TMPDIR is normally taken as /tmp. But it may expand to nothing, which matters if the
    rest of the path starts with a name that also exists in the root folder.
    """
    if part.name != "TMPDIR" or part.operator or "TMPDIR" in shell.state.facts:
        return False
    if os.environ.get("TMPDIR") or not following:
        return False
    rest = following[0].text if isinstance(following[0], Text) else "/"
    top = rest.lstrip("/").partition("/")[0]
    return not re.fullmatch(r"[\w.-]+", top) or os.path.lexists("/" + top)


def _parameter(shell: Shell, part: Parameter) -> str:
    value = shell.state.value("@" if part.name == "*" else part.name)
    if part.name == "*":
        value = value.replace(BREAK, " ")
    if part.index:
        index = text_of(shell, part.index)
        if index not in ("@", "*"):
            evaluate(shell, index)
        if value != NUMBER:
            value = shell.state.facts.get(f"{part.name}[{index}]", ANY)
    before = shell.state
    operand = text_of(shell, part.operand)
    shell.state = shell.state.merged(before)
    if part.operator == ":":
        evaluate(shell, operand)
    if part.operator == "@" and operand == "P":
        shell.log.add(RAW_EVAL, f"${{{part.name}@P}}")
    if part.prefix == "!" and not part.index and not value.isidentifier():
        evaluate(shell, value)
    if part.prefix:
        return NUMBER if part.prefix == "#" else ANY
    if part.operator in ("=", ":="):
        variables.assign(shell, part.name, value if value and known(value) else ANY)
    return _operated(value, part, operand) if part.operator else value


def _operated(value: str, part: Parameter, operand: str) -> str:
    operator = part.operator
    if operator in (":-", ":=", ":?") and known(value):
        simple = not any(char in operand for char in " \t\n*?['\"\\")
        return value or (operand if simple else ANY)
    if operator in (":-", "-") and value == NUMBER and numeric(operand):
        return NUMBER
    if operator in ("%", "%%") and value == NAME:
        return NAME
    plain = all(isinstance(piece, Text) and not piece.quoted for piece in part.operand)
    short = len(value) + len(operand) < _MAX_TRIMMED
    if (
        operator[0] in "#%"
        and plain
        and short
        and known(value)
        and not {BREAK, "["} & {*value, *operand}
    ):
        return _trimmed(value, operator, operand)
    return ANY


def _trimmed(value: str, operator: str, pattern: str) -> str:
    matches = patterns.matcher(pattern.translate(patterns.AS_GLOB)).match
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        if operator[0] == "#" and matches(value[:cut]):
            return value[cut:]
        if operator[0] == "%" and matches(value[cut:]):
            return value[:cut]
    return value
