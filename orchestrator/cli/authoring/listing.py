"""Looking at the definitions: `modes`, `workflows`, `graph` and `guidance`."""

from typing import Annotated, Literal

import typer

from orchestrator.cli.authoring.project import project_catalog
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say, table, warn
from orchestrator.definitions import drawing
from orchestrator.definitions.problems import DefinitionError
from orchestrator.gates.wording import few
from orchestrator.guidance import compose

_DRAW = {"mermaid": drawing.mermaid, "dot": drawing.dot, "svg": drawing.svg}


def modes(
    everything: Annotated[bool, typer.Option("--all", help="Include hidden modes.")] = False,
    as_json: Json = False,
) -> None:
    """List the modes that this project can use, and where each comes from."""
    catalog = project_catalog()
    shortcuts = {name: word for word, name in catalog.shortcuts().items()}
    rows = [
        {
            "name": name,
            "description": mode["description"],
            "shortcut": shortcuts.get(name),
            "advertised": mode["advertised"],
            "source": mode["source"],
            "default_action": mode["default_action"].replace("safe", "allow"),
            "allowed_transitions": mode["allowed_transitions"],
            "allow_clear": mode["allow_clear"],
            "gates": [gate["name"] for gate in mode["gates"] if not gate["skip"]],
        }
        for name, mode in catalog.modes().items()
        if everything or mode["advertised"]
    ]
    if as_json:
        print_json(rows)
    else:
        table(
            ("mode", "shortcut", "from", "description"),
            (
                (
                    f"{row['name']}{'' if row['advertised'] else ' (hidden)'}",
                    row["shortcut"] and f"/{row['shortcut']}",
                    row["source"],
                    row["description"],
                )
                for row in rows
            ),
        )
    if broken := catalog.mode_errors():
        warn(f"Some definitions do not load:\n{DefinitionError(broken)}")


def workflows(as_json: Json = False) -> None:
    """List the workflows that can start here, with their steps in order."""
    catalog = project_catalog()
    catalog.require_bundles()
    usable = catalog.workflows()
    if as_json:
        keys = ("name", "description", "source", "require", "inputs")
        print_json(
            [
                {key: value for key, value in spec.items() if key in keys}
                | {"steps": spec["order"]}
                for spec in usable.values()
            ]
        )
    else:
        table(
            ("workflow", "steps", "from", "description"),
            (
                (n, ", ".join(few(w["order"])), w["source"], w["description"])
                for n, w in usable.items()
            ),
        )
    if broken := [name for name in catalog.workflow_files if name not in usable]:
        warn(f"These cannot start, and `modegate check` says why: {', '.join(broken)}.")


def graph(
    workflow: Annotated[
        str | None,
        typer.Argument(metavar="[WORKFLOW]", help="Draw its steps. Default: the modes."),
    ] = None,
    form: Annotated[Literal["mermaid", "dot", "svg"], typer.Option("--format")] = "mermaid",
) -> None:
    """Draw a workflow's steps, or the modes and the transitions between them."""
    catalog = project_catalog()
    snapshot = catalog.for_workflow(workflow) if workflow else catalog.for_mode(None)
    spec = snapshot["workflow"]
    say(_DRAW[form](drawing.steps_graph(spec) if spec else drawing.modes_graph(snapshot["modes"])))


def guidance(
    mode: Annotated[str, typer.Argument(help="A mode's name or shortcut, or off for no mode.")],
    as_json: Json = False,
) -> None:
    """Print what an agent reads in a mode: the invariant layer, then the mode's own."""
    catalog = project_catalog()
    name = None if mode == "off" else catalog.resolve(mode)
    snapshot = catalog.for_mode(name)
    own = compose.engaged(snapshot, name) if name else compose.baseline(snapshot)
    text = "\n\n".join(filter(None, [compose.invariant(), own]))
    if as_json:
        print_json({"mode": name, "invariant": compose.invariant(), "engaged": own, "text": text})
    else:
        say(text)
