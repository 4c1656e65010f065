"""The commands that hosts and scripts call on an agent's behalf."""

import json
import os
import sys
from typing import Annotated

import typer

from orchestrator.audit.relay import call_mode_tool
from orchestrator.cli.output import WAITING, print_json, warn
from orchestrator.engine.moves.outcome import AWAITS_PERSON
from orchestrator.engine.people_only import require_person
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.errors import BadInput, Refused
from orchestrator.hosts import hook_hosts

_HOSTS = hook_hosts()
_BAD_INPUT = ("invalid_operation", "missing_name", "invalid_definition")


def hook(
    host: Annotated[str, typer.Argument(help=f"{', '.join(_HOSTS[:-1])} or {_HOSTS[-1]}.")],
) -> None:
    """Answer one of a host's hook events, read as JSON from stdin. `modegate init` wires it up."""
    from orchestrator.hosts.hook import main

    raise typer.Exit(main(host))


def tool(
    arguments: Annotated[
        str,
        typer.Argument(metavar="JSON", help="The tool's arguments, or - to read them from stdin."),
    ],
    session: Annotated[str, typer.Option(help="The calling session's id.")],
) -> None:
    """Call the mode tool as a session, and print its result as JSON."""
    parsed = parse_object(sys.stdin.read() if arguments == "-" else arguments)
    if not session:
        raise BadInput("--session is empty. Give the calling session's id.")
    with Engine(progress=warn) as engine:
        require_person(engine.home, unless=session)
        result = call_mode_tool(engine, Caller(session, os.getcwd(), host="cli"), parsed)
    print_json(result)
    if not result["success"]:
        code = (result["error"] or {}).get("code")
        failure = BadInput if code in _BAD_INPUT else Refused
        raise typer.Exit(WAITING if code in AWAITS_PERSON else failure.exit_code)


def parse_object(text: str) -> dict[str, object]:
    try:
        parsed = json.loads(text.removeprefix("\ufeff"))
    except (RecursionError, ValueError) as error:
        raise BadInput(f"The arguments are not JSON: {error}. Give one object.") from error
    if not isinstance(parsed, dict):
        raise BadInput('The arguments must be one JSON object, in the form {"key": "value"}.')
    return parsed
