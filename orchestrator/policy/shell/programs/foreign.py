"""Code in other languages, and the arguments of unknown programs.

None of it can be analysed, so it is always at least `shell.execute`. These checks only add to that,
for the plain cases: text that spells out a push, a Modegate command, a secret or a dropped table.
"""

from __future__ import annotations

import os
import re

from orchestrator.policy.effects import CONTROL, RAW_EVAL
from orchestrator.policy.shell import rows, table
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.programs.control import ACTING
from orchestrator.policy.shell.values import ANY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.shell.record import Record

_GAP = r"""[\s'",\[\]\\()]{1,12}"""
_GIT_OPTIONS = rf"(?:-[\w=./-]{{1,80}}{_GAP}(?:[\w=./-]{{1,80}}{_GAP})??){{0,4}}"
_PUSH = rf"\bgit(?:{_GAP}{_GIT_OPTIONS}|[-.])(?:push|send-pack)\b"
_ACTS = rf"\b(?:modegate|orchestrator){_GAP}(?:{'|'.join(ACTING)})\b"
_STARTS_PROGRAMS = r"(?i)subprocess|system|popen|spawn|exec|child_process|\bqx\b|%x|\bCommand\b"
_IMPORTS_MODEGATE = (
    r"""(?m)(?:^|[;:])[ \t]{0,40}(?:from|import)[ \t]+(?:\w+,[ \t]*){0,8}orchestrator\b"""
    r"""|(?:import_module|__import__|run_module)\(\s?['"]orchestrator\b"""
)
_DROPS = (
    r"(?i)\b(?:drop\s+(?:table|database|schema|keyspace|owned)|truncate|flushall|flushdb)\b"
    r"|\bdropDatabase\b|\.drop\(\)"
)
_MAX_LITERALS = 200


def note_commands(record: Record, text: str) -> None:
    if ("push" in text or "send-pack" in text) and (found := re.search(_PUSH, text)):
        record.add("git.push", found.group())
    if ("modegate" in text or "orchestrator" in text) and (found := re.search(_ACTS, text)):
        record.add(CONTROL, found.group())


def note_statements(call: Invocation, text: str) -> None:
    if re.search(_DROPS, text):
        call.does("db.drop")


def note_arguments(call: Invocation) -> None:
    """An unknown program may be a wrapper, which runs its arguments or one of them."""
    for index, argument in enumerate(call.args):
        value = argument.rpartition("=")[2] if argument.startswith("-") else argument
        first_word = os.path.basename(value.partition(" ")[0])
        if (
            first_word in ("git", "modegate", "orchestrator")
            or "&& " in argument
            or "; " in argument
        ):
            note_commands(call.shell.record, " ".join(call.args[index : index + 10]))
    if any(word.endswith("hosts/launch.py") for word in call.args) or call.name == "launch.py":
        call.does(CONTROL)


def inline_code(call: Invocation, code: str) -> None:
    backticks_run = call.name in ("perl", "ruby", "php") and "`" in code
    if backticks_run or re.search(_STARTS_PROGRAMS, code):
        note_commands(call.shell.record, code)
        if re.search(r"\bgit\b", code) and re.search(r"(?<![\w.])push\b(?!\()", code):
            call.does(RAW_EVAL)  # it may put the two words together
    if "orchestrator" in code and re.search(_IMPORTS_MODEGATE, code):
        call.does(CONTROL)
    literals = re.findall(r"""(?<=['"])[\w~./-]{0,200}[./][\w./-]{1,200}(?=['"])""", code)
    for literal in list(dict.fromkeys(literals))[:_MAX_LITERALS]:
        call.uses(os.path.expanduser(literal))


def python(call: Invocation) -> str:
    own, rest = _split_options(call.args)
    parsed = table.parse("@python", own)
    if call.args in (["-V"], ["-VV"], ["-h"]):
        return ANY
    if "-m" in parsed.flags:
        _module(call, parsed.flags["-m"], rest)
        return ANY
    rows.unknown_program(call)
    script = parsed.operands[0] if parsed.operands else "-"
    if "-c" in parsed.flags:
        inline_code(call, parsed.flags["-c"])
    elif script == "-" or call.stored(script):
        inline_code(call, call.content(script))
    elif os.path.basename(script) == "modegate" or script.endswith("orchestrator/__main__.py"):
        call.runs(["modegate", *call.args[call.args.index(script) + 1 :]])
    return ANY


def _split_options(args: list[str]) -> tuple[list[str], list[str]]:
    """Python's own options end with the value of -c or -m."""
    for index, argument in enumerate(args):
        if found := re.match(r"(?s)-[bBdEiIOPqsSuv]*[cm](.?)", argument):
            end = index + (1 if found[1] else 2)
            return args[:end], args[end:]
    return args, []


def _module(call: Invocation, module: str, args: list[str]) -> None:
    if module in ("orchestrator", "orchestrator.cli.main", "orchestrator.__main__", "modegate"):
        call.runs(["modegate", *args])
    elif module.startswith("orchestrator."):
        call.does(CONTROL)
    elif call.exists(module.partition(".")[0] + ".py") or call.exists(module.partition(".")[0]):
        rows.unknown_program(call)  # the project's own module comes first
    elif parsed := table.fit(f"@python:{module}", args):
        rows.apply_parsed(call, parsed)
    elif module == "pip":
        call.runs([module, *args])
    elif table.rows(module):
        call.launches([module, *args])
    else:
        rows.unknown_program(call)
