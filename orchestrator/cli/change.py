"""`modegate diff`."""

from typing import Annotated

import typer

from orchestrator.cli.options import Json, RunId
from orchestrator.cli.output import print_json, say, warn
from orchestrator.engine import diffs
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.moves.outcome import AWAITS_PERSON
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import Refused
from orchestrator.gates.wording import counted
from orchestrator.journal import events
from orchestrator.journal.shapes import ChangedFile

_UNDECIDED = (
    "This includes commits that may be upstream's. `modegate approve` shows them, and takes them "
    "out of the change; `modegate reject` leaves them in."
)
_COLORS = {"+": "green", "-": "red", "@": "cyan"}


def diff(
    run: RunId = None,
    stat: Annotated[bool, typer.Option("--stat", help="List the files, with no patch.")] = False,
    as_json: Json = False,
) -> None:
    """Show a run's change: what differs from its base, whether or not it is committed."""
    with Engine(progress=warn) as engine:
        if not (row := engine.find(run)):
            raise Refused("There is no run here. Start one with `modegate start feature`.")
        found = engine.ledger.load(row.id)
        if not found.base_tree:
            raise Refused(f"Run {row.id} is outside git, so it has no change to show.")
        if row.closed or row.paused:
            change = diffs.of_record(engine, found)
        else:
            found, followed = follow_base(engine, found, events.ENGINE)
            if followed.code in AWAITS_PERSON:
                warn(_UNDECIDED)
            elif not followed.ok:
                raise Refused(followed.message)
            change = diffs.of_worktree(engine, found)
    if as_json:
        facts = {"run": row.id, "base": change.base, "files": change.files}
        print_json(facts | {"diff": None if stat else change.patch, "withheld": change.withheld})
        return
    base = f"commit {change.base[:12]}" if change.base else "an empty repository"
    say(f"Run {row.id}: {counted(len(change.files), 'file')} changed since {base}", bold=True)
    for file in change.files:
        say(f"  {_line_counts(file):>12}  {file['path']}")
    if change.patch is None:
        say("That is the change as gates last saw it. The record holds no file contents.")
    if stat or (not change.patch and not change.withheld):
        return
    for path in change.withheld:
        say(f"{path} may hold secrets, so its content is not shown.", "yellow")
    for line in ("\n" + (change.patch or "")).split("\n")[:-1]:
        say(line.removesuffix("\r"), _COLORS.get(line[:1]))


def _line_counts(file: ChangedFile) -> str:
    return "binary" if file["added"] is None else f"+{file['added']} -{file['removed']}"
