"""`serve`, `sync` and `archive`. Only people may run them, as a run's rules do not limit them."""

from dataclasses import asdict
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.audit import relay
from orchestrator.audit.archive import archive_run
from orchestrator.audit.reading.stores import open_records, require_extra
from orchestrator.audit.verifying.verification import key_in
from orchestrator.cli.audit.options import Project, StoreUrl, project_named
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say, warn
from orchestrator.engine.people_only import require_person
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.wording import counted
from orchestrator.journal.filters import Filter, parse_time
from orchestrator.journal.home import state_home


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any that is free.")] = 0,
    store: StoreUrl = None,
) -> None:
    """Browse runs, figures and waiting approvals in a web app on this machine.

    Whoever has the link that it prints can approve, so keep it out of files that an agent can read.
    """
    require_person(state_home())
    require_extra("web", "starlette", "uvicorn", "python_multipart")
    from orchestrator.audit.web import app

    prefixes = chain(
        ["Serving until Ctrl-C. Open"], repeat("That link is used up. The next one is")
    )
    app.serve(port, store, lambda link: say(f"{next(prefixes)} {link}"))


def sync(
    to: Annotated[str, typer.Option(metavar="URL", help="postgresql://USER@HOST/DATABASE")],
    project: Project = None,
    as_json: Json = False,
) -> None:
    """Ship this machine's runs to your team's PostgreSQL. Only new events are sent.

    It is safe to repeat or to interrupt. A run whose history was rewritten is refused. Signed
    answers that wait in the store are picked up.
    """
    require_person(state_home())
    require_extra("postgres", "psycopg")
    from orchestrator.audit.team.sync import sync

    with open_records() as local:
        result = sync(local, to, chosen := Filter(project_named(project)), warn)
        still_open = [r.id for r in local.runs(chosen) if not (r.closed or r.id in result.refused)]
    if still_open:
        with Engine() as engine:
            relay.after_sync(engine, still_open, to, warn)
    if as_json:
        print_json(asdict(result))
    else:
        events, runs = counted(sum(result.sent.values()), "event"), len(result.sent)
        say(f"Sent {events} of {counted(runs, 'run')}; {result.unchanged} had nothing new.")
    _fail_if_refused(result.refused, "was not sent", as_json)


def archive(
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the files go.")],
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="One closed run.")] = None,
    before: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Runs closed before then: 2026-01-31, or an age: 90d."),
    ] = None,
    key: Annotated[
        Path | None, typer.Option(help="The public key that signed them, if it was since replaced.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Move closed runs out of the journal, each to a file that `verify --file` checks."""
    require_person(state_home())
    if bool(run) == bool(before):
        raise BadInput("Name one run, or give --before DATE, such as --before 90d.")
    with open_records() as records:
        if before:
            cut = parse_time(before)
            ids = [row.id for row in records.runs(Filter()) if row.closed and row.closed < cut]
        else:
            ids = [records.find(run or "").id]
    files, refused = {}, {}
    for id in ids:
        try:
            files[id] = str(archive_run(state_home(), id, to, key_in(key) if key else None))
        except Refused as error:
            refused[id] = str(error)
    if as_json:
        print_json({"archived": files, "refused": refused})
    else:
        say(f"Archived {counted(len(files), 'run')} to {to}.")
    _fail_if_refused(refused, "was not archived", as_json)


def _fail_if_refused(refused: dict[str, str], outcome: str, as_json: bool) -> None:
    for run, why in () if as_json else refused.items():
        warn(f"Run {run} {outcome}. {why}")
    if refused:
        raise typer.Exit(Refused.exit_code)
