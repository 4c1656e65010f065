"""`modegate explain`: the decision that a call would get, with nothing run or recorded."""

import os
from typing import Annotated, Any

import typer

from orchestrator.cli.agent import parse_object
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say, table
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import BadInput
from orchestrator.policy.decide import VERDICTS, Ruling, describe, judge
from orchestrator.policy.effects import ON_PATHS
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import Call

_COLORS = {"allow": "green", "warn": "yellow", "ask": "yellow", "deny": "red"}


def explain(
    mode: Annotated[str, typer.Option(help="The mode to judge by, as it is on disk now.")],
    shell: Annotated[str | None, typer.Option(metavar="CMD", help="A shell command.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool, such as write_file or Write.")] = None,
    arguments: Annotated[
        str, typer.Option("--input", metavar="JSON", help="The tool's arguments.")
    ] = "{}",
    as_json: Json = False,
) -> None:
    """Show each effect of a call, the rule that decides it, and where that rule is written.

    $plan stands for the whole worktree here, as it does in a run with no plan.
    """
    if (shell is None) == (tool is None):
        raise BadInput("Give either --shell CMD, or --tool NAME with its --input JSON.")
    given = parse_object(arguments) if tool else {"command": shell}
    call = Call.named(tool or "bash", given, os.getcwd())
    with Engine() as engine:
        catalog = engine.catalog()
        mode = catalog.resolve(mode)
        snapshot = catalog.for_mode(mode)
        run_paths = RunPaths(engine.root, engine.home, snapshot["config"])
    decision = judge(call, snapshot, mode, run_paths)
    if decision.rule == "bad-input":
        raise BadInput(f"{decision.reason} The hook denies such a call.")
    if as_json:
        effects = [_effect(ruling, run_paths) for ruling in decision.rulings if ruling.effect]
        keys = ("verdict", "rule", "reason")
        print_json({key: getattr(decision, key) for key in keys} | {"effects": effects})
        return
    say(f"{decision.verdict}: {decision.reason}\n", _COLORS[decision.verdict])
    table(
        ("effect", "verdict", "rule", "written at"),
        (
            (
                describe(r.effect, run_paths) if r.effect else call.tool,
                VERDICTS[r.tier],
                r.rule,
                r.source,
            )
            for r in decision.rulings
        ),
    )


def _effect(ruling: Ruling, run_paths: RunPaths) -> dict[str, Any]:
    assert ruling.effect
    capability, target = ruling.effect.capability, ruling.effect.target
    return {
        "capability": capability,
        "target": run_paths.show(target) if target and capability in ON_PATHS else target,
        "verdict": VERDICTS[ruling.tier],
        "rule": ruling.rule,
        "source": ruling.source,
    }
