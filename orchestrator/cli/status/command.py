"""`modegate status`."""

import os
from typing import Annotated

import typer

from orchestrator.cli.options import Json, RunId
from orchestrator.cli.output import say
from orchestrator.cli.status.view import report
from orchestrator.engine.run.status import prompt_text


def status(
    run: RunId = None,
    as_json: Json = False,
    prompt: Annotated[
        bool, typer.Option("--prompt", help="Print only [mode] and the step, for a status line.")
    ] = False,
) -> None:
    """Show where the run stands: its steps, its gates and what waits for you."""
    if prompt:
        say(prompt_text(os.getcwd()))
    else:
        report(run, as_json)
