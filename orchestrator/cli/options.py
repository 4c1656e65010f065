"""Arguments that many commands take."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunId = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]",
        help="A run's id or its start. Default: the open run here, else the latest.",
    ),
]
