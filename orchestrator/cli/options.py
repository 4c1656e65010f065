"""Arguments that many commands take."""

from pathlib import Path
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
PackKeys = Annotated[
    list[Path] | None,
    typer.Option(
        "--key",
        metavar="FILE",
        help="The public key of another machine whose packs you trust, or a folder of keys. "
        "Repeatable.",
    ),
]
Base = Annotated[
    str | None,
    typer.Option(
        metavar="REV",
        help="Judge work that exists already: all that differs from where HEAD left REV.",
    ),
]
PolicyFiles = Annotated[
    list[Path] | None,
    typer.Option("--policy", metavar="FILE", help="An organisation's policy to hold it to."),
]
