"""Options that several commands have. Loading this loads nothing of Temporal's."""

from typing import Annotated

import typer

Temporal = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="For a run on the workers of this Temporal server."),
]
Queue = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Temporal's task queue. Default: named after the remote."),
]
Detach = Annotated[
    bool, typer.Option("--detach", help="With --temporal, exit once the workers have the run.")
]
