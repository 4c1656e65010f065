"""Where zsh reads a command differently from bash. What is not followed here is unreadable."""

from __future__ import annotations

import re

from orchestrator.policy.effects import EXECUTE, RAW_EVAL
from orchestrator.policy.shell.syntax import (
    Array,
    Command,
    Parameter,
    Substitution,
    Text,
    Unreadable,
    Word,
    bare,
)
from orchestrator.policy.shell.tokens import Tokenizer
from orchestrator.policy.shell.values import known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.shell.invocation import Invocation

_MODIFIER = r":[aAcefFghlPqQrstuwW&]"  # as in `$file:h`
_ASSIGNMENT = r"[A-Za-z_]\w*(?:\[[^\]]*\])?\+?="
_DECLARES = ("export", "local", "declare", "typeset", "readonly")
_CONVERSION = r"%[-+ #0-9.']*(.)"


class ZshTokenizer(Tokenizer):
    OPERATORS = ("&!", "&|", *Tokenizer.OPERATORS)
    REDIRECTS = (
        *(start + end for start in ("&>>", ">>&", "&>", ">&", ">>", ">") for end in "!|"),
        ">>&",
        *Tokenizer.REDIRECTS,
    )

    def word(self) -> Word:
        if self.skip("=("):
            return [Substitution(self.nested_commands(), quoted=True, process=True), *self.word()]
        word = super().word()
        first = word[0] if word else None
        if isinstance(first, Text) and not first.quoted and re.match(r"=\w", first.text):
            first.text = f"/usr/bin/{first.text[1:]}"  # `=git` is the path of git
        return word

    def _simple(self, word: Word, negated: bool) -> None:
        super()._simple(word, negated)
        command = self._tokens[-1][1] or Command([])
        assigning = True
        for part in command.words:
            written = _unquoted(part)
            assigns = re.match(_ASSIGNMENT, written)
            # Elsewhere, parentheses hold a glob's qualifiers, which can run commands.
            if isinstance(part[-1], Array) and not (
                assigning and assigns and assigns.end() == len(written)
            ):
                raise Unreadable
            # Braces open and close a group without the space or the `;` that bash needs.
            if written.count("{") != written.count("}") or (assigning and written[:1] == "{"):
                raise Unreadable
            declares = bare(command.words[0]) in _DECLARES
            assigning = assigning and bool(assigns or declares)

    def _redirect(self, command: Command, descriptor: str) -> bool:
        if re.match(r"<[0-9]*-[0-9]*>", self.peek(64)):  # a glob for numbers
            raise Unreadable
        found = super()._redirect(command, descriptor)
        if found and (last := command.redirects[-1]).operator not in Tokenizer.REDIRECTS:
            last.operator = "&>" if "&" in last.operator else ">"
        return found

    def _dollar(self, quoted: bool) -> Word:
        if re.match(r"[=~^+]+[\w{@*]|#[\w@*{]", self.peek(8)):
            raise Unreadable  # `$=x` splits, `$~x` globs, and `$#x` counts
        if self.peek() == '"':
            return []
        braced = self.peek() == "{"
        word = super()._dollar(quoted)
        if word and isinstance(word[0], Parameter) and not braced:
            if self.peek() == "[":
                raise Unreadable
            if re.match(_MODIFIER, self.peek(2)):
                word[0].operator = ":"  # which makes the value unknown
        return word

    def _braced(self, quoted: bool) -> Parameter:
        parameter = super()._braced(quoted)
        operand = _unquoted(parameter.operand)
        assigns = parameter.operator == ":" and operand.startswith(":=")
        if assigns or re.search(r"[({]|<[0-9]*-", operand + _unquoted(parameter.index)):
            raise Unreadable
        return parameter


def _unquoted(word: Word) -> str:
    return "".join(part.text for part in word if isinstance(part, Text) and not part.quoted)


def judge_builtin(call: Invocation) -> None:
    """Logs what one of zsh's builtins does beyond bash's builtin of the same name."""
    name, args = call.name, call.args
    if name in ("shift", "exit", "return", "break", "continue"):
        for argument in args:
            call.shell.arithmetic(argument)
    elif name == "printf" and args:
        template, *values = args[args[0] == "--" :] or [""]
        kinds = [kind for kind in re.findall(_CONVERSION, template) if kind != "%"]
        followed = known(template) and {*kinds}.isdisjoint("*$")
        for index, value in enumerate(values if kinds or not followed else ()):
            if not followed or kinds[index % len(kinds)] not in "sbqc":
                call.shell.arithmetic(value)
        if "n" in kinds:
            call.does(EXECUTE)  # %n assigns to a variable
    elif name in ("test", "[", "[["):
        for flag, value in call.pairs():
            if flag == "-t":
                call.shell.arithmetic(value)
    elif _redefines(name, args):
        call.does(RAW_EVAL)


def _redefines(name: str, args: list[str]) -> bool:
    """Whether the builtin sets a command or a variable in a way that bash's would not."""
    flags = "".join(arg[1:] for arg in args if arg[:1] in ("-", "+"))
    if name == "hash":
        return any("=" in arg or not known(arg) for arg in args)
    if name == "read":  # -n and -p take no value here, and a name may end in `?prompt`
        return bool(flags.strip("rsd")) or any("?" in arg for arg in args)
    return name in _DECLARES and bool({*flags} & {*"Ff"}) and any("=" in arg for arg in args)
