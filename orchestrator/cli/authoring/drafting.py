"""Starting a new definition: `new`, `import` and `schema`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import BaseModel

from orchestrator.cli.authoring.project import project_catalog, project_root
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say
from orchestrator.definitions.artifacts import ARTIFACTS
from orchestrator.definitions.importers import roo
from orchestrator.definitions.load.models import NAME, Config, ModeFile, OverlayFile, Workflow
from orchestrator.definitions.load.sources import Source
from orchestrator.definitions.organisation import OrganisationPolicy
from orchestrator.definitions.problems import NotFound
from orchestrator.definitions.scaffolds import SCAFFOLDS
from orchestrator.definitions.schemas import json_schema
from orchestrator.engine.scenarios import ScenarioFile
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.registry import kinds

_ROO_FILES = (".roomodes", ".kilocodemodes")
_SCHEMAS: dict[str, type[BaseModel]] = {
    "workflow": Workflow,
    "mode": ModeFile,
    "config": Config,
    "policy": OrganisationPolicy,
    "overlay": OverlayFile,
    "scenarios": ScenarioFile,
    **ARTIFACTS,
}


def new(
    kind: Annotated[Literal["mode", "workflow"], typer.Argument()],
    name: Annotated[str, typer.Argument(help="Such as docs-edit.")],
) -> None:
    """Write a first draft of a mode or a workflow under .modegate/."""
    if not NAME.fullmatch(name):
        raise BadInput(f"'{name}' is not a name. Use letters, digits, '-', '_' and '.'.")
    catalog = project_catalog()
    place, text = (part.format(name=name) for part in SCAFFOLDS[kind])
    path = catalog.root / ".modegate" / place
    holder = (catalog.mode_files if kind == "mode" else catalog.workflow_files).get(name)
    taken = holder.path if holder and holder.path.parent == path.parent else path
    if os.path.lexists(taken):
        shown = taken.relative_to(catalog.root)
        raise Refused(f"{shown} exists already. Edit it, or choose another name.")
    _write(path, text)
    instead = f" It takes the place of {holder.shown}." if holder else ""
    say(f"Wrote .modegate/{place}.{instead} Edit it, then run `modegate check`.")


def import_(
    file: Annotated[
        Path | None, typer.Argument(help="Default: the project's .roomodes or .kilocodemodes.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite modes that exist.")] = False,
    as_json: Json = False,
) -> None:
    """Convert Roo Code or Kilo Code modes, and say what did not carry over."""
    catalog = project_catalog()
    file = file or _roo_file()
    modes = roo.convert(Source(file, str(file), str(file)))
    paths = {mode.name: f".modegate/modes/{mode.name}.md" for mode in modes}
    taken = [path for path in paths.values() if os.path.lexists(catalog.root / path)]
    if taken and not force:
        raise Refused(f"Nothing was written, as these exist: {', '.join(taken)}. Use --force.")
    for mode in modes:
        _write(catalog.root / paths[mode.name], mode.text)
    if as_json:
        print_json([{"name": m.name, "file": paths[m.name], "not_carried": m.notes} for m in modes])
        return
    for mode in modes:
        holder = catalog.mode_files.get(mode.name)
        instead = f", in place of {holder.shown}" if holder and holder.built_in else ""
        say(f"Wrote {paths[mode.name]}{instead}")
        for note in mode.notes:
            say(f"  not carried over: {note}", "yellow")
    say("Read them over, then run `modegate check`.")


def schema(
    kind: Annotated[str, typer.Argument(help=f"One of: {', '.join(_SCHEMAS)}.")] = "workflow",
) -> None:
    """Print the JSON Schema of a definition or an artifact, for your editor."""
    if kind not in _SCHEMAS:
        raise NotFound("schema", kind, _SCHEMAS)
    print_json(json_schema(_SCHEMAS[kind], kinds()))


def _roo_file() -> Path:
    for name in _ROO_FILES:
        if (project_root() / name).exists():
            return Path(os.path.relpath(project_root() / name))
    raise BadInput(f"There is no {' or '.join(_ROO_FILES)} here. Give the file's path.")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
