"""Searches text that cannot be analysed: other languages, and unknown programs' arguments.

Such text always counts as at least `shell.execute`. This search only adds effects, where the text
plainly spells out a push, a Modegate command, a secret file or a dropped table.
"""

from __future__ import annotations

import os
import re

from orchestrator.policy.effects import CONTROL, RAW_EVAL
from orchestrator.policy.shell import table
from orchestrator.policy.shell.invocation import Invocation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.shell.effect_log import EffectLog

# Modegate's commands that do more than report.
_ACTING = tuple(
    """approve reject waive abort start mode run init uninstall doctor demo new import serve sync
    archive hook mcp tool pause resume trust pack unpack worker""".split()  # noqa: SIM905
)
_GAP = r"""[\s'",\[\]\\()]{1,12}"""
_GIT_OPTIONS = rf"(?:-[\w=./-]{{1,80}}{_GAP}(?:[\w=./-]{{1,80}}{_GAP})??){{0,4}}"
_PUSH = rf"\bgit(?:{_GAP}{_GIT_OPTIONS}|[-.])(?:push|send-pack)\b"
_ACTS = rf"(?:\bmodegate|-m{_GAP}orchestrator){_GAP}(?:{'|'.join(_ACTING)})\b"
_SIGNS = rf"(?s)\bssh-keygen\b.{{0,200}}?-[A-Za-z]{{0,8}}Y(?:{_GAP})?sign"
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
_MAX_WRAPPED = 12  # the arguments among which a wrapped command may begin
_SCANNING = "scanning arguments"  # a fact, so that each argument is tried only once
PUBLISHES = ("git.push", "deploy.production")


def note_commands(log: EffectLog, text: str) -> None:
    if ("push" in text or "send-pack" in text) and (found := re.search(_PUSH, text)):
        log.add("git.push", found.group())
    if ("modegate" in text or "orchestrator" in text) and (found := re.search(_ACTS, text)):
        log.add(CONTROL, found.group())
    if "ssh-keygen" in text and (found := re.search(_SIGNS, text)):
        log.add(CONTROL, found.group())


def note_statements(call: Invocation, text: str) -> None:
    if re.search(_DROPS, text):
        call.does("db.drop")


def note_arguments(call: Invocation) -> None:
    """An unknown program may be a wrapper, which runs its arguments or one of them."""
    for index, argument in enumerate(call.args):
        value = argument.rpartition("=")[2] if argument.startswith("-") else argument
        first_word = os.path.basename(value.partition(" ")[0])
        if (
            first_word in ("git", "modegate", "orchestrator", "ssh-keygen")
            or "&& " in argument
            or "; " in argument
        ):
            note_commands(call.shell.log, " ".join(call.args[index : index + 10]))
    if any(word.endswith("hosts/launch.py") for word in call.args) or call.name == "launch.py":
        call.does(CONTROL)
    note_wrapped(call)


def note_wrapped(call: Invocation) -> None:
    """If the arguments end in a known command that pushes or publishes, that counts."""
    shell, leading = call.shell, True
    if _SCANNING in shell.state.facts:
        return
    before, shell.state = shell.state, shell.state.setting({_SCANNING: "yes"})
    for index, argument in enumerate(call.args[:_MAX_WRAPPED]):
        program, *words = argument.split() or [""]
        rows = table.rows(program := os.path.basename(program)) if program[:1].isalpha() else []
        # A name such as `np` or `surge` says little, unless it stands where a command would.
        if rows and (leading or any(row.subcommands for row in rows)):
            with shell.log.keeping(PUBLISHES):
                if words:
                    shell.child_script(argument, [])
                else:
                    call.runs([program, *call.args[index + 1 :]])
        leading = argument == "--" or (leading and (argument[:1] == "-" or "=" in argument))
    shell.state = before


def inline_code(call: Invocation, code: str) -> None:
    backticks_run = call.name in ("perl", "ruby", "php") and "`" in code
    if backticks_run or re.search(_STARTS_PROGRAMS, code):
        note_commands(call.shell.log, code)
        if re.search(r"\bgit\b", code) and re.search(r"(?<![\w.])push\b(?!\()", code):
            call.does(RAW_EVAL)  # the code may join the two words into `git push`
    if "orchestrator" in code and re.search(_IMPORTS_MODEGATE, code) and not _has_its_own(call):
        call.does(CONTROL)
    literals = re.findall(r"""(?<=['"])[\w~./-]{0,200}[./][\w./-]{1,200}(?=['"])""", code)
    for literal in list(dict.fromkeys(literals))[:_MAX_LITERALS]:
        call.uses(os.path.expanduser(literal))


def _has_its_own(call: Invocation) -> bool:
    """Whether `import orchestrator` finds a module of the project, and not Modegate's package."""
    own = call.exists("orchestrator.py") or call.exists("orchestrator/__init__.py")
    isolated = any(re.match(r"-[A-Za-z]*[IP]", argument) for argument in call.args)
    return own and not isolated and not call.exists("orchestrator/hosts/launch.py")
