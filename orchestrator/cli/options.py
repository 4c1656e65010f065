"""Arguments that many commands take."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="NAME=VALUE", help="One of the workflow's inputs. Repeatable."),
]
RunId = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]",
        help="A run's id or its start. Default: the open run here, else the latest.",
    ),
]
Base = Annotated[
    str | None,
    typer.Option(
        metavar="REV",
        help="Judge work that exists already: all that differs from where HEAD left REV.",
    ),
]
