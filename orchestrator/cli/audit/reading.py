"""Reading the record: `runs`, `show`, `export`, `report` and `replay`."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from orchestrator.audit import exports
from orchestrator.audit.reading.figures import figures_of
from orchestrator.audit.reading.overview import overview_of
from orchestrator.audit.reading.stores import open_records, open_run, require_extra
from orchestrator.cli.audit import views
from orchestrator.cli.audit.options import Project, StoreUrl, path_from_top, project_named
from orchestrator.cli.options import Json, RunId
from orchestrator.cli.output import print_json, say, warn
from orchestrator.definitions.problems import nearest
from orchestrator.engine.people_only import require_person
from orchestrator.engine.run import markers
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import StoreError
from orchestrator.journal.filters import Filter
from orchestrator.journal.home import state_home
from orchestrator.journal.records import Records
from orchestrator.worktree.roots import find_root

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write this file, not standard output.")
]
Since = Annotated[
    str | None,
    typer.Option(metavar="DATE", help="Runs started from then: 2026-01-31, or an age such as 7d."),
]
_LISTED = 30


class ExportFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    SEAL = "seal"
    OTLP = "otlp"


class ReportFormat(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"


def runs(
    project: Project = None,
    workflow: Annotated[str | None, typer.Option(help="A workflow's name.")] = None,
    state: Annotated[str | None, typer.Option(help="Such as active, waiting or finished.")] = None,
    since: Since = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Runs started up to then, that day included.")
    ] = None,
    actor: Annotated[str | None, typer.Option(help="A person or session that took part.")] = None,
    waivers: Annotated[bool, typer.Option("--has-waivers", help="Runs with a waiver.")] = False,
    search: Annotated[str | None, typer.Option(help="Words in the task.")] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="REV", help="Runs whose work this commit has.")
    ] = None,
    path: Annotated[str | None, typer.Option(help="Runs that changed this file or folder.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**9, help=f"How many. Default: {_LISTED}, or all with --json."),
    ] = None,
    figures: Annotated[
        bool, typer.Option("--figures", help="Sum the runs up: failures, denials, rework, waits.")
    ] = False,
    store: StoreUrl = None,
    as_json: Json = False,
) -> None:
    """List runs, newest first, or show figures across them."""
    chosen = Filter(project_named(project), workflow, state, since, until, actor, waivers, search)
    absences = [] if store else _follow_open_runs()
    with open_records(store) as records:
        sealed: list[dict[str, Any]] = []
        if commit or path:
            from orchestrator.audit.authorship.search import search as by_code

            here = Path(find_root(os.getcwd()))
            chosen, sealed = by_code(records, chosen, here, commit, path and path_from_top(path))
        if figures:
            found = figures_of(records, chosen)
            print_json(asdict(found)) if as_json else views.show_figures(found)
        elif as_json:
            listed = [{"run": run.id, **asdict(run)} for run in records.runs(chosen, limit)]
            print_json([*listed, *({"id": row["run"], **row} for row in sealed)][:limit])
        else:
            total = records.total(chosen)
            if total or not sealed:
                if_none = "" if total else _why_no_runs(records, chosen, path, store)
                views.show_runs(records.runs(chosen, limit or _LISTED), total, if_none)
            if sealed:
                say("Known only from their seals:", bold=True)
                views.show_sealed(sealed)
            for absence in absences:
                warn(absence)


def _why_no_runs(records: Records, chosen: Filter, path: str | None, store: str | None) -> str:
    """A mistyped filter must not read as if no agent had been there."""
    from orchestrator.audit.reading.elsewhere import ways_to_other_runs

    if path and not os.path.lexists(path):
        return f"No run matches. There is no {path} here either, so check its spelling."
    if chosen.workflow and chosen.workflow not in (known := records.workflows()):
        near = nearest(chosen.workflow, known)
        return f"No run has workflow '{chosen.workflow}'." + (
            f" Did you mean '{near}'?" if near else ""
        )
    if chosen != Filter():
        return "No run matches."
    if not store and (ways := ways_to_other_runs()):
        return f"This machine has no runs yet. {ways}"
    return "No runs yet. Try `modegate start feature`."


def _follow_open_runs() -> list[str]:
    """Bring the open runs' paths up to date. Returns a sentence for each folder that is gone."""
    with suppress(StoreError), Engine() as engine:  # listing says what is wrong with the journal
        marked = markers.all_marked(engine.home)
        rows = [engine.find(run) for run in marked if engine.store.run(run)]
        return [absence for row in rows if row and (absence := engine.absence(row))]
    return []


def show(
    run: RunId = None,
    everything: Annotated[
        bool, typer.Option("--all", help="List every event, each allowed call included.")
    ] = False,
    store: StoreUrl = None,
    as_json: Json = False,
) -> None:
    """Read a run: its steps and their evidence, what was refused, and who decided what."""
    with open_run(run, store) as (records, listed):
        overview = overview_of(records, listed, everything=everything)
    if as_json:
        print_json({**asdict(overview), **asdict(listed), "run": listed.id})
    else:
        views.show_overview(overview)


def export(
    run: RunId = None,
    output: Output = None,
    format: Annotated[
        ExportFormat | None, typer.Option(help="Default: csv for a .csv file, else jsonl.")
    ] = None,
    store: StoreUrl = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Write a run's record out. `modegate verify --file` checks the JSON Lines form."""
    if format == ExportFormat.OTLP:
        _export_trace(run, output, store)
        return
    wants_csv = output and output.suffix.lower() == ".csv" and not as_json
    format = format or (ExportFormat.CSV if wants_csv else ExportFormat.JSONL)
    write = {
        ExportFormat.JSONL: exports.write_jsonl,
        ExportFormat.CSV: exports.write_csv,
        ExportFormat.SEAL: exports.write_seal,
    }[format]
    with open_run(run, store) as (records, listed), _writing(output) as stream:
        write(records.events(listed.id), stream)
    if output:
        warn(f"Wrote run {listed.id} to {output}, as {format}.")


def _export_trace(run: str | None, output: Path | None, store: str | None) -> None:
    packages = ("", ".sdk", ".exporter", ".exporter.otlp")  # parents first, or the search raises
    require_extra("otlp", *(f"opentelemetry{name}" for name in packages))
    from orchestrator.audit import traces

    with open_run(run, store) as (records, listed):
        spans = traces.spans_of(records.events(listed.id, routine=False))
    if traces.has_endpoint() and not output:
        require_person(state_home())  # or else a mode with no network could send its record out
        traces.send(spans)
        warn(f"Sent run {listed.id} as {len(spans)} spans.")
        return
    with _writing(output) as stream:
        traces.write(spans, stream)
    if output:
        warn(f"Wrote run {listed.id} to {output}, as OTLP/JSON.")


def report(
    run: RunId = None,
    output: Output = None,
    format: Annotated[
        ReportFormat | None, typer.Option(help="Default: html for an .html file, else markdown.")
    ] = None,
    store: StoreUrl = None,
    as_json: Json = False,
) -> None:
    """Write a run's report: one self-contained HTML page, or Markdown for a pull request."""
    from orchestrator.audit import reports

    wants_html = output and output.suffix.lower() in (".html", ".htm")
    as_html = format == ReportFormat.HTML if format else wants_html
    with open_run(run, store) as (records, listed):
        overview = overview_of(records, listed)
    text = reports.html(overview) if as_html else reports.markdown(overview)
    if output or not as_json:
        with _writing(output) as stream:
            stream.write(text)
    if as_json:
        print_json({"run": listed.id, **({"file": str(output)} if output else {"report": text})})
    elif output:
        warn(f"Wrote the report of run {listed.id} to {output}.")


def replay(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="One run. Default: all of this worktree.")
    ] = None,
    draft: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="A mode or config file to try. Repeatable."),
    ] = None,
    since: Since = None,
    as_json: Json = False,
) -> None:
    """List the recorded calls that the modes, as they are on disk now, would decide differently.

    Nothing is run or recorded.
    """
    from orchestrator.audit.replay import Replay

    root = find_root(os.getcwd())
    result = Replay(Path(root), draft or [])
    with open_records() as records:
        for listed in [records.find(run)] if run else records.runs(Filter(root=root, since=since)):
            result.add(listed.id, records.events(listed.id))
    print_json(result.to_json()) if as_json else views.show_replay(result.to_json())
    for path in result.unused_drafts():
        warn(
            f"{path} was not tried: no replayed call was made in a mode named '{path.stem}'. "
            "A mode goes by its file's name, so name the draft after the mode that it replaces."
        )


def _writing(output: Path | None) -> AbstractContextManager[TextIO]:
    return exports.atomic_write(output) if output else nullcontext(sys.stdout)
