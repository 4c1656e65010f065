"""`modegate pack` and `modegate unpack`."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import Json, PackKeys, RunId
from orchestrator.cli.output import print_json, say, warn
from orchestrator.cli.people import as_person
from orchestrator.cli.status.view import OBSERVED
from orchestrator.engine.driver.folder import RunFolder
from orchestrator.engine.moves.sealing import file_of
from orchestrator.engine.person import Person
from orchestrator.engine.run.quorum import how_to_sign
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.status import summary
from orchestrator.journal import signing
from orchestrator.packs import packing, readiness, unpacking
from orchestrator.packs.file import Pack, opened, trusted
from orchestrator.temporal.store import RunStore


def pack(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The pack.")],
    run: RunId = None,
    as_json: Json = False,
) -> None:
    """Write a run to one signed file: its record, its rules and its change.

    The file holds source code, so keep it as you keep the repository.
    """
    with as_person() as person:
        row = person.engine.find(run)
        if not (row and row.workflow and row.state == "finished"):
            row = person.open_row(run)
        has_command = RunFolder(person.engine.home, row.id).options().agent_command
        warnings = packing.pack(person.engine, row, output)
        key = signing.public_key_path(person.engine.home)
    for line in warnings:
        warn(line)
    if as_json:
        print_json({"run": row.id, "file": str(output), "key": str(key)})
        return
    say(f"Packed run {row.id} into {output}. The file holds source code.", bold=True)
    given = f"{shlex.quote(output.name)} --key KEY"
    if row.closed:
        say(f"Take it into a clone that has the base: modegate unpack {given}")
        say(f"KEY is a copy of {key}.")
        return
    given += " --agent-command CMD" if has_command else ""
    say(f"Go on in a clone that has the base: modegate run --resume {given}")
    if has_command:
        say("CMD is your agent command, which is left out of the pack as it may hold a secret.")
    say(f"KEY is a copy of {key}. Do not carry on here as well: two copies cannot be joined.")


def unpack(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `modegate pack` wrote.")],
    key: PackKeys = None,
    as_json: Json = False,
    remote: Annotated[
        bool, typer.Option("--remote", help="FILE is the id of a run that Temporal workers have.")
    ] = False,
) -> None:
    """Put a packed run and its change in this clone, and start no agent.

    `modegate run --resume FILE` does this, and then drives the run.
    """
    with as_person() as person:
        run = _fetch(person, str(file), key) if remote else take_in(person, file, key)
    if gates := readiness.lacking(run):
        warn(f"{readiness.listed(gates)}\nInstall what they need before the run goes on.")
    if as_json:
        print_json(summary(run))
        return
    say(f"Run {run.id} is {run.state}" + (f", in step {run.step}." if run.open else "."), bold=True)
    if run.observed:
        say(OBSERVED, "yellow")
    for request in run.awaited():
        how = how_to_sign(run, request) if request.by else "Answer with `modegate approve`."
        say(f"It waits for a person: {request.title}. {how}", "yellow")
    if run.seal and run.outcome:
        say(f"Seal: {file_of(run)}. Commit it with the change.")
    if not run.outcome:
        say(f"An agent here can go on with it, and so can `modegate run --resume {run.id}`.")


def take_in(
    person: Person,
    file: Path,
    keys: list[Path] | None,
    check: Callable[[Pack], object] = lambda pack: None,
) -> Run:
    """`check` may refuse the pack before anything is written."""
    with opened(file, trusted(person.engine.home, keys)) as found:
        check(found)
        return _unpack(person, found, [file, *(keys or ())])


def _fetch(person: Person, run: str, keys: list[Path] | None) -> Run:
    with RunStore(person.engine.root, person.engine.home, keys).opened(run) as stored:
        return _unpack(person, stored.pack, keys or [])


def _unpack(person: Person, found: Pack, given: list[Path]) -> Run:
    engine, spared = person.engine, [f for path in given for f in (path, *path.glob("*.pub"))]
    arrived = unpacking.unpack(engine, found, person.actor, person.channel, spared=spared)
    run = engine.ledger.load(found.manifest.run)
    if not arrived:
        warn(f"This machine has run {run.id} already, with all that the pack has.")
    else:
        warn(unpacking.whereabouts(engine, run))
    return run
