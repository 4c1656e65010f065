"""Modegate's own commands. An agent may run those that report, and may not sign (G5, G6)."""

from __future__ import annotations

import os
import re

from orchestrator.policy.effects import CONTROL, RAW_EVAL
from orchestrator.policy.shell import table_effects
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.values import ANY

REPORTING = frozenset(
    """status runs show verify export report replay check modes workflows graph explain guidance
    schema test diff suggest""".split()  # noqa: SIM905
)


def ssh_keygen(call: Invocation) -> str:
    """A signature with a person's key is an approval. Git signs its commits by itself."""
    for before, argument in zip(["", *call.args], call.args, strict=False):
        joined = re.fullmatch(r"-[A-Za-z]*?Y(.+)", argument, re.DOTALL)
        follows = re.fullmatch(r"-[A-Za-z]*Y", before)
        operation = argument if follows else joined[1] if joined else ""
        if operation.startswith("sign") or ANY in operation:
            call.does(CONTROL)
        elif re.match(f"-?[A-Za-z]*{re.escape(ANY)}", argument) and not before.startswith("-"):
            call.does(RAW_EVAL)  # it may hold that option
    return table_effects.apply(call)


def modegate(call: Invocation) -> None:
    words = [arg for arg in call.args if not arg.startswith("-")]
    asks_for_help = call.args[1:] == ["--help"]
    reports = not words or words[0] in REPORTING or asks_for_help
    hidden_flag = any(arg.startswith((ANY, "--rerun")) for arg in call.args) and "verify" in words
    if not reports or hidden_flag:
        call.does(CONTROL)
        return
    call.does("policy.read")
    if "status" in words and any(fact.startswith("export PG") for fact in call.shell.state.facts):
        call.does("network.egress")  # it sends a waiting run to its store, which these can replace
    for argument, following in zip(call.args, [*call.args[1:], ""], strict=True):
        flag, equals, value = argument.partition("=")
        if flag in ("--output", "-o"):
            path = value if equals else following
            call.writes(path if path != "-" else "")
        elif argument.startswith("-o"):
            call.writes(argument[2:])
        elif argument.startswith(ANY):
            call.writes(ANY)
        elif flag == "--store":
            call.does("network.egress")
        elif os.path.isfile(call.paths(value or argument)[0]) and "verify" not in words:
            call.reads(value or argument)  # a message about a file may quote from it
