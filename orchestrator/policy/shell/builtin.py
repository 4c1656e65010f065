"""Assignments, and the builtins that change the shell itself."""

from __future__ import annotations

import os

from orchestrator.policy.effects import EXECUTE, RAW_EVAL
from orchestrator.policy.shell import expansion, variables
from orchestrator.policy.shell.syntax import Array, Text, Word, bare
from orchestrator.policy.shell.values import ANY, BREAK, NAME, NUMBER, blurred, known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from orchestrator.policy.shell.interface import Shell
    from orchestrator.policy.shell.invocation import Invocation
    from orchestrator.policy.shell.state import State

_DECLARATIONS = ("export", "local", "declare", "typeset", "readonly")
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
_SET_OPTIONS = ("errexit", "nounset", "pipefail", "xtrace", "verbose", "noclobber", "errtrace")
_GLOB_OPTIONS = ("globstar", "nullglob", "dotglob", "extglob", "nocaseglob", "failglob")


def split_command(shell: Shell, words: list[Word]) -> tuple[list[Word], list[str]]:
    """Split a command into its leading assignments (not yet applied) and expanded arguments."""
    count = next((i for i, word in enumerate(words) if not is_assignment(word)), len(words))
    name = bare(words[count]) if count < len(words) else ""
    arguments = []
    for word in words[count:]:
        if name == "[[" or (name in _DECLARATIONS and is_assignment(word)):
            arguments.append(expansion.text_of(shell, word))
        else:
            arguments += expansion.arguments(shell, word)
    return words[:count], arguments


def is_assignment(word: Word) -> bool:
    first = word[0]
    if not isinstance(first, Text) or first.quoted:
        return False
    name, equals, _ = first.text.partition("=")
    name, bracket, _ = name.removesuffix("+").partition("[")
    if bracket and not equals:
        equals = "=" * any(isinstance(part, Text) and "]=" in part.text for part in word)
    return bool(equals) and name.isascii() and name.isidentifier()


def assign_word(shell: Shell, word: Word, export: bool) -> None:
    if isinstance(word[-1], Array) and (name := bare(word[:1])[:-1]).isidentifier():
        variables.assign_array(shell, name, expansion.items(shell, word[-1]))
    else:
        assign_text(shell, expansion.text_of(shell, word), export)


def assign_text(shell: Shell, assignment: str, export: bool) -> None:
    name, _, value = assignment.partition("=")
    if "[" in name:
        name = assignment.rpartition("]=")[0] or name
    elif name.endswith("+"):
        name = name[:-1]
        value = shell.state.value(name) + value
    _set(shell, name, value, export)


def _set(shell: Shell, name: str, value: str, export: bool = False) -> None:
    """Assigns to a name that was itself computed, and may carry a subscript."""
    variable, bracket, subscript = name.partition("[")
    if not known(variable):
        shell.log.add(RAW_EVAL, f"{name}={value}")
        return
    if bracket and f"map {variable}" not in shell.state.facts:
        shell.arithmetic(subscript)
    elif "$" in subscript or "`" in subscript:
        shell.evaluates_unknown(subscript)
    variables.assign(shell, variable, ANY if bracket else value, export)


def restore(shell: Shell, before: State, temporary: State) -> None:
    """Undoes the assignments that were written in front of a command."""
    keys = [key for key, value in temporary.facts.items() if before.facts.get(key) != value]
    earlier = {key: before.facts[key] for key in keys if key in before.facts}
    shell.state = shell.state.without(*keys).setting(earlier)


def _cd(call: Invocation) -> str:
    shell, before = call.shell, call.shell.state
    operands = [arg for arg in call.args if arg not in ("-L", "-P", "-e", "--")]
    target = operands[0] if operands else before.value("HOME")
    folders = shell.log.paths(target, before.folders)
    if target == "-" or call.name == "popd":
        folders = [before.value("OLDPWD" if target == "-" else "pushd from")]
    elif target[:1] in ("-", "+") or "CDPATH" in before.facts or len(operands) > 1:
        folders = [ANY]
    resolve = os.path.realpath if "-P" in call.args else os.path.normpath
    folders = [resolve(folder) if known(folder) else ANY for folder in folders]
    facts = {"OLDPWD": before.folder}
    if call.name != "cd":
        facts["pushd from"] = before.folder if call.name == "pushd" else ANY
    shell.state = before.in_folders(tuple(dict.fromkeys(folders))).setting(facts)
    if not all(map(shell.log.is_folder, folders)):
        shell.cd_failed = before
    return "" if call.name == "cd" and target != "-" else ANY


def _declare(call: Invocation) -> str:
    shell = call.shell
    flags = "".join(arg[1:] for arg in call.args if arg[:1] in ("-", "+"))
    # With a name reference or a change of case, values can no longer be tracked.
    if flags.strip("aAfFgiprx-"):
        call.does(RAW_EVAL)
    export = call.name == "export" or "x" in flags
    for argument in call.args:
        if argument[:1] in ("-", "+") or set(flags) & set("fFp"):
            continue
        name, equals, value = argument.partition("=")
        for flag, kind in (("i", "integer"), ("A", "map")):
            if flag in flags:
                shell.state = shell.state.setting({f"{kind} {name}": "yes"})
        if value.startswith("(") and ("$" in value or "`" in value):
            shell.evaluates_unknown(value)  # bash expands a quoted array once more
        if equals:
            assign_text(shell, argument, export)
        else:
            _set(shell, name, shell.state.value(name) if call.name == "export" else ANY, export)
        if call.name == "readonly" or "r" in flags:
            shell.state = shell.state.setting({f"readonly {name}": "yes"})
    if export and "f" in flags:
        call.does(RAW_EVAL)
    return ANY


def _unset(call: Invocation) -> str:
    for name in call.args:
        if not name.startswith("-"):
            _set(call.shell, name, ANY)
            if f"{name}()" in call.shell.state.facts:
                call.shell.state = call.shell.state.setting({f"{name}()": ANY})
    return ""


def _read(call: Invocation) -> str:
    """`read`, `mapfile` and `getopts` fill variables from text that is seldom known."""
    shell = call.shell
    whole_lines = not shell.state.facts.get("IFS", "").strip() and "-d" not in call.args
    stdin = shell.stdin or ANY
    value = blurred(stdin) if stdin.strip(NAME + NUMBER + "\n") == "" or whole_lines else ANY
    if value == NAME and known(stdin):
        value = ANY  # literal text could be anything, unlike a list of file names
    names = ["REPLY", "MAPFILE", "OPTARG"]
    arguments = iter(call.args)
    for argument in arguments:
        if not argument.startswith("-"):
            names.append(argument)
        elif "C" in argument or not known(argument) or argument.strip("-rsetadnNpuO0123456789"):
            call.does(RAW_EVAL)
        elif argument[-1] in "dnNpu":
            next(arguments, "")
        if argument.startswith("-") and "u" in argument:
            value = ANY
    for name in names:
        _set(shell, name, value if call.name == "read" else ANY)
    return ""


def _set_options(call: Invocation) -> str:
    for index, argument in enumerate(call.args):
        if argument in _SET_OPTIONS:
            continue
        if argument == "--" or argument[:1] not in ("-", "+", ANY):
            values = call.args[index + (argument == "--") :]
            call.shell.state = call.shell.state.setting({"@": BREAK.join(values)})
            break
        if argument[1:].strip("euxvoCE") or not known(argument):
            call.does(EXECUTE)
            call.shell.state = call.shell.state.setting({"@": ANY})
    if any(flag.endswith("o") and name not in _SET_OPTIONS for flag, name in call.pairs()):
        call.does(EXECUTE)
    return ANY


def _shift(call: Invocation) -> str:
    first, _, rest = call.shell.state.value("@").partition(BREAK)
    call.shell.state = call.shell.state.setting(
        {"@": rest if known(first) and not call.args else ANY}
    )
    return ""


def _shopt(call: Invocation) -> str:
    if "-s" in call.args:
        call.shell.state = call.shell.state.setting({"shopt -s": "yes"})
    if len(call.args) > 1 and set(call.args) - {"-s", "-u", "-q", "-p", *_GLOB_OPTIONS}:
        call.does(RAW_EVAL)
    return ANY


def _setopt(call: Invocation) -> str:
    """zsh's `setopt` and `unsetopt`. Most options change how the rest is read."""
    names = {arg.lower().replace("_", "").removeprefix("no") for arg in call.args}
    if names - {*_SET_OPTIONS, *_GLOB_OPTIONS, "match", "nomatch", "globdots"}:
        call.does(RAW_EVAL)
    call.shell.state = call.shell.state.setting({"shopt -s": "yes"})
    return ANY


def _test(call: Invocation) -> str:
    for left, right in call.pairs():
        may_be_v = left == "-v" or (ANY in left and "[" in right and call.name != "[[")
        if may_be_v and not right.isidentifier():
            call.shell.arithmetic(right)
        elif call.name == "[[" and (left in _COMPARISONS or right in _COMPARISONS):
            call.shell.arithmetic(right if left in _COMPARISONS else left)
    if any(len(arg) == 2 and arg[0] == "-" and arg[1] not in "nzao" for arg in call.args):
        call.lists()
    return ""


def _let(call: Invocation) -> str:
    for expression in call.args:
        call.shell.arithmetic(expression)
    return ""


def _printf(call: Invocation) -> str:
    first = call.args[0] if call.args else ""
    if first.startswith("-v"):
        _set(call.shell, first[2:] or "".join(call.args[1:2]), ANY)
        return ""
    if first.startswith(ANY) and len(call.args) > 1:
        call.does(EXECUTE)  # the unknown argument could be -v, which assigns to a variable
    template = first.replace("\\n", "\n").replace("\\0", "\n").replace("\\t", "\t")
    if "\\" in template or first.startswith("-"):
        return ANY
    if template in ("%s\n", "%s"):
        return "".join(template.replace("%s", value) for value in call.args[1:])
    return ANY if "%" in template else template


def _echo(call: Invocation) -> str:
    text = " ".join(call.args)
    return ANY if (text.startswith("-") and " " in text) or "\\" in text else text + "\n"


def _eval(call: Invocation) -> str:
    call.shell.script(" ".join(call.args[call.args[:1] == ["--"] :]))
    return ANY


def _trap(call: Invocation) -> str:
    operands = [arg for arg in call.args if arg not in ("--", "-p", "-l", "-")]
    if (len(operands) > 1 and "-" not in call.args) or not known("".join(operands)):
        call.shell.traps.append((operands[0], call.shell.state))
        if {"DEBUG", "RETURN", "ERR"} & {signal.upper() for signal in operands[1:]}:
            # Such a trap runs between the other commands, and can change what they do.
            call.does(EXECUTE)
    return ANY


def _alias(call: Invocation) -> str:
    if any("=" in arg or not known(arg) for arg in call.args):
        call.shell.evaluates_unknown(call.line)
    return ANY


def _jump(call: Invocation) -> str:
    call.shell.jumped = call.shell.state.merged(call.shell.jumped)
    return ""


def _command(call: Invocation) -> str:
    words = call.args
    while words and words[0] in ("-p", "--"):
        words = words[1:]
    if words[:1] in (["-v"], ["-V"]):
        return f"/usr/bin/{words[1]}\n" if len(words) == 2 and "/" not in words[1] else ANY
    return call.runs(words, same_shell=True)


HANDLERS: dict[str, Callable[[Invocation], str]] = {
    **dict.fromkeys(("cd", "pushd", "popd"), _cd),
    **dict.fromkeys(_DECLARATIONS, _declare),
    **dict.fromkeys(("read", "mapfile", "readarray", "getopts"), _read),
    **dict.fromkeys(("test", "[", "[["), _test),
    **dict.fromkeys(("break", "continue", "return"), _jump),
    **dict.fromkeys(("command", "builtin"), _command),
    **dict.fromkeys(("setopt", "unsetopt"), _setopt),
    "unset": _unset,
    "set": _set_options,
    "shift": _shift,
    "shopt": _shopt,
    "let": _let,
    "printf": _printf,
    "echo": _echo,
    "eval": _eval,
    "trap": _trap,
    "alias": _alias,
}
