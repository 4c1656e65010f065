"""The options that choose a store, and a project in it."""

import os
from typing import Annotated

import typer

from orchestrator.errors import BadInput
from orchestrator.worktree.roots import find_root

StoreUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Read a team's PostgreSQL, not this machine's journal."),
]
Project = Annotated[
    str | None,
    typer.Option(help="Only this project and its clones: a path, such as '.', or a name."),
]


def project_named(text: str | None) -> str | None:
    """For a path, the root of its worktree. Any other text is taken as a folder's name."""
    is_path = text and (text in (".", "..") or os.sep in text) and os.path.isdir(text)
    return find_root(text) if text and is_path else text


def path_from_top(text: str) -> str:
    """A path as the repository names it. Outside a repository, it is taken to be so already."""
    folder, name = os.path.split(os.path.abspath(text))
    root = find_root(os.getcwd())
    path = os.path.relpath(os.path.join(os.path.realpath(folder), name), root)
    if path.split(os.sep)[0] == os.pardir:
        raise BadInput(f"{text} is outside {root}. Run this in the repository that has it.")
    return path
