"""python: its own options, and the code, script or module that it runs."""

from __future__ import annotations

import os
import re

from orchestrator.policy.effects import CONTROL
from orchestrator.policy.shell import table, table_effects, text_scan
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.values import ANY


def python(call: Invocation) -> str:
    own, rest = _split_options(call.args)
    parsed = table.parse("@python", own)
    if call.args in (["-V"], ["-VV"], ["-h"]):
        return ANY
    if "-m" in parsed.flags:
        _module(call, parsed.flags["-m"], rest)
        return ANY
    script = parsed.operands[0] if parsed.operands else "-"
    table_effects.unknown_program(call, script)
    if "-c" in parsed.flags:
        text_scan.inline_code(call, parsed.flags["-c"])
    elif script == "-" or call.stored(script):
        text_scan.inline_code(call, call.content(script))
    elif os.path.basename(script) == "setup.py" and "upload" in call.args:
        call.does("deploy.production")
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
        table_effects.unknown_program(call)  # a module of the project shadows an installed one
    elif parsed := table.fit(f"@python:{module}", args):
        table_effects.apply_parsed(call, parsed)
    elif module == "pip":
        call.runs([module, *args])
    elif table.rows(module):
        call.launches([module, *args])
    elif table.rows(dashed := module.replace("_", "-")):
        call.launches([dashed, *args])
    else:
        table_effects.unknown_program(call)
