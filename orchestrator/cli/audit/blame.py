"""`modegate blame`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.audit.authorship import lines
from orchestrator.audit.reading.stores import open_records
from orchestrator.audit.text import one_line
from orchestrator.cli.audit import views
from orchestrator.cli.audit.options import StoreUrl, path_from_top
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say, warn
from orchestrator.worktree.roots import find_root


def blame(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A committed text file.")],
    store: StoreUrl = None,
    as_json: Json = False,
) -> None:
    """Show which sealed run wrote each line of a file, or that none did.

    It needs only the committed seals, and follows lines through rebases and squash merges.
    """
    with open_records(store) as records:
        found = lines.blame(Path(find_root(os.getcwd())), path_from_top(file), records)
    if as_json:
        print_json(asdict(found))
        return
    doubted = {run["run"] for run in found.runs if not run["trusted"]}
    width = len(str(len(found.lines)))
    for line in found.lines:
        run = one_line(line["run"] or "none", 12) + "?" * (line["run"] in doubted)
        commit = (line["commit"] or "on disk")[:8]
        say(f"{run:<13} {commit:<8} {line['line']:>{width}}  {line['text']}")
    if found.runs:
        say()
        views.show_sealed(found.runs)
    for note in found.notes:
        warn(note)
