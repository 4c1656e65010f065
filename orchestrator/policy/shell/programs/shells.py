"""Programs that run shell text or another command: bash, source, env, sudo and xargs."""

from __future__ import annotations

import re

from orchestrator.policy.effects import EXECUTE, RAW_EVAL
from orchestrator.policy.shell import builtin, table
from orchestrator.policy.shell.effect_log import is_stream
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.values import ANY, BREAK, NAME, known, numeric
from orchestrator.policy.shell.variables import ITEM

_MAX_ITEMS = 256
# dash reads these as other things: `[[ a > b ]]` writes b, and `a &>/dev/null b` runs b.
_BASH_ONLY = r"&>|\[\[(?!:)|(?<!\$)\(\(|\$'"


def shell(call: Invocation) -> None:
    # `+e` and the like only turn options off, which the analysis does not rely on.
    parsed = table.parse(
        "@shell",
        ["-" + arg[1:] if arg[:1] == "+" else arg for arg in call.args[:8]] + call.args[8:],
    )
    flags, operands, zsh = parsed.flags, parsed.operands, call.name == "zsh"
    if parsed.unlisted or flags.get("-o", "pipefail") not in ("pipefail", "errexit", "nounset"):
        call.shell.evaluates_unknown(call.line)
    if call.name not in ("bash", "rbash", "zsh") and re.search(
        _BASH_ONLY, f"{call.line} {call.shell.stdin}"
    ):
        call.does(EXECUTE)
    if "-n" in flags and not any(arg.startswith("+") for arg in call.args):
        for path in operands[:1]:
            call.reads(path)
    elif "-c" in flags and operands:
        call.shell.child_script(operands[0], operands[2:], zsh)
    elif operands and "-s" not in flags and operands[0] != "-" and not is_stream(operands[0]):
        call.does(EXECUTE if known(operands[0]) else RAW_EVAL)
        script_file(call, operands[0], operands[1:])
        call.executes(operands[0])
        for argument in operands[1:]:
            call.uses(argument)
    else:
        text = call.shell.stdin
        if text is None or call.shell.piped or operands:
            call.does(RAW_EVAL)
        call.shell.child_script(text or "", [ANY], zsh)


def script_file(call: Invocation, path: str, arguments: list[str]) -> bool:
    """Judges a script that this same command wrote, and returns whether it was one.

    A script that was already on disk is not opened: it counts as an unknown program.
    """
    from orchestrator.policy.shell import text_scan

    text = call.stored(path)
    if text is None:
        return False
    first_line = text.partition("\n")[0]
    if first_line.startswith("#!") and "sh" not in first_line:
        text_scan.inline_code(call, text)
    else:
        zsh = "zsh" in call.name + first_line or (call.shell.zsh and call.name in ("source", "."))
        call.shell.child_script(text, arguments, zsh)
    return True


def source(call: Invocation) -> None:
    path = call.args[0] if call.args else ANY
    if not known(path) or is_stream(path):
        call.shell.evaluates_unknown(f"{call.line} {call.shell.stdin or ''}")
        return
    call.does(EXECUTE)
    call.reads(path)
    script_file(call, path, call.args[1:])


def with_environment(call: Invocation) -> str:
    """`env` and `sudo`: options, then assignments, then a command."""
    parsed = table.parse(
        f"@{call.name}", [arg for arg in call.args[:1] if arg != "-"] + call.args[1:]
    )
    words = parsed.operands
    if parsed.unlisted:
        call.shell.evaluates_unknown(call.line)
    if call.name != "env":
        call.does(EXECUTE)
    for role, value in parsed.values:
        if role == "chdir":
            call.enter(value)
        elif role == "script":
            call.shell.evaluates_unknown(call.line)  # env -S has quoting rules of its own
            call.shell.child_script(" ".join([value, *words]), [])
            return ANY
    count = next((i for i, word in enumerate(words) if "=" not in word), len(words))
    for assignment in words[:count]:
        builtin.assign_text(call.shell, assignment, export=True)
    return call.runs(words[count:]) if words[count:] else ANY


def xargs(call: Invocation) -> str:
    parsed = table.parse("@xargs", call.args)
    flags, command = parsed.flags, parsed.operands or ["echo"]
    if parsed.unlisted:
        call.shell.evaluates_unknown(call.line)
    listed = flags.get("-a") or flags.get("--arg-file")
    if listed:
        call.reads(listed)
    text = ANY if listed else call.shell.stdin or ANY
    text = text.replace(BREAK, "")
    replacing = ("-I", "-i", "--replace", "-J")
    placeholder = next((flags[flag] or "{}" for flag in replacing if flag in flags), None)
    items = _items(text, flags, whole_lines=placeholder is not None and "-J" not in flags)
    saved = call.shell.stdin, call.shell.piped
    call.shell.stdin, call.shell.piped = ANY, False
    if "-J" in flags:  # BSD's: all the items at once, in the place of one word
        call.runs([new for word in command for new in (items if word == placeholder else [word])])
    elif placeholder:
        for item in items:
            call.runs(substituted(command, placeholder, item))
    else:
        call.runs(command + items)
        if len(items) > 1 and flags.keys() & {"-n", "-L", "-l", "--max-args", "--max-lines"}:
            for item in items:
                call.runs([*command, item])
    call.shell.stdin, call.shell.piped = saved
    return text if not parsed.operands and numeric(text) else ANY


def _items(text: str, flags: dict[str, str], whole_lines: bool) -> list[str]:
    own_separator = flags.keys() & {"-0", "--null", "-d", "--delimiter"}
    if any(mark in text for mark in (ANY, "'", '"', "\\")) or (own_separator and NAME not in text):
        return [ANY] if whole_lines else [ANY, ANY]
    items = [line.strip() for line in text.split("\n")] if whole_lines else text.split()
    items = list(filter(None, items))
    return items if 0 < len(items) <= _MAX_ITEMS else [*items[:_MAX_ITEMS], ANY]


def substituted(command: list[str], placeholder: str, item: str) -> list[str]:
    """The command with an item in place of `{}`.

    In the text of `sh -c`, a file's name is handed over in a variable instead, which
    assumes that it holds no shell syntax.
    """
    words = [word.replace(placeholder, item) for word in command]
    if item == NAME and command[0] in ("sh", "bash") and command[1:2] == ["-c"] and command[2:]:
        words[2] = command[2].replace(placeholder, f"${{{ITEM}}}")
        return ["env", f"{ITEM}={NAME}", *words]
    return words
