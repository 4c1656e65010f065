"""`modegate pause` and `modegate resume`."""

from typing import Annotated

import typer

from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say
from orchestrator.cli.people import as_person
from orchestrator.engine import pausing
from orchestrator.engine.run.status import summary

_RUN = "A run's id or its start. Default: the one here."


def pause(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help=_RUN)] = None,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "",
    as_json: Json = False,
) -> None:
    """Lift the run from this worktree, so that other work or another run can come between."""
    with as_person() as person:
        paused = pausing.pause(person, run, reason)
    if as_json:
        print_json(summary(paused))
        return
    say(f"Paused run {paused.id} in step {paused.step}. Nothing is restricted here now.", bold=True)
    say("Your files are as they were: commit or stash the run's work before you start other work.")
    say("`modegate resume` puts the run back. It will judge whatever differs from its base then.")


def resume(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help=_RUN)] = None,
    here: Annotated[
        bool, typer.Option("--here", help="Go on in the branch that is checked out now.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Put a paused run back on this worktree."""
    with as_person() as person:
        resumed = pausing.resume(person, run, here=here)
    if as_json:
        print_json(summary(resumed))
        return
    branch = f", on branch {resumed.base.branch}" if resumed.base.branch else ""
    say(f"Run {resumed.id} goes on in step {resumed.step}{branch}.", bold=True)
    say("If you stashed its work, bring that back. `modegate diff` shows what it will judge.")
