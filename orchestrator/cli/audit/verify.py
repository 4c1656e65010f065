"""`modegate verify`: a run in a store, an exported file, or a seal against a commit."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.audit.reading.stores import open_run
from orchestrator.audit.seals.verification import SealReport, verify_seal
from orchestrator.audit.verifying.verification import Verification, key_in, verify_file, verify_run
from orchestrator.cli.audit.options import StoreUrl
from orchestrator.cli.options import Json, RunId
from orchestrator.cli.output import print_json, say, table
from orchestrator.errors import BadInput, Refused
from orchestrator.worktree.roots import find_root


def verify(
    run: RunId = None,
    store: StoreUrl = None,
    file: Annotated[Path | None, typer.Option(help="Check this export instead.")] = None,
    allow_open: Annotated[
        bool, typer.Option("--open", help="With --file: accept a run that has not closed.")
    ] = False,
    key: Annotated[Path | None, typer.Option(help="The public key that must have signed.")] = None,
    seal: Annotated[Path | None, typer.Option(help="Check this seal against a commit.")] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="REV", help="With --seal: the commit. Default: HEAD.")
    ] = None,
    require: Annotated[
        str | None, typer.Option(metavar="WORKFLOW", help="With --seal: the workflow to demand.")
    ] = None,
    allow_waivers: Annotated[
        bool, typer.Option("--allow-waivers", help="With --seal: accept waived gates.")
    ] = False,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="With --seal: run the gates again, here.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check that a record is whole, that each transition had its evidence, and who signed it.

    It names the first event that does not hold, and exits with 1.
    """
    if sum(map(bool, (run or store, file, seal))) > 1:
        raise BadInput("Verify one thing at a time: a run, an export (--file) or a seal (--seal).")
    if not seal and (commit or require or allow_waivers or rerun):
        raise BadInput("--commit, --require, --allow-waivers and --rerun go with --seal FILE.")
    result: SealReport | Verification
    if seal:
        result = verify_seal(
            Path(find_root(os.getcwd())),
            seal,
            commit=commit,
            key=key,
            require=require,
            allow_waivers=allow_waivers,
            rerun=rerun,
        )
    elif file:
        result = verify_file(file, key=key_in(key) if key else None, allow_open=allow_open)
    else:
        with open_run(run, store) as (records, listed):
            result = verify_run(records, listed, key=key_in(key) if key else None)
    if as_json:
        print_json(asdict(result))
    elif isinstance(result, SealReport):
        _show_seal(result)
    else:
        _show_record(result)
    if not result.ok:
        raise typer.Exit(Refused.exit_code)


def _show_record(result: Verification) -> None:
    what = f"Run {result.run}" if result.run else "The record"
    if not result.ok:
        say(f"{what} FAILS verification.", "red", bold=True)
        say(result.sentence)
        return
    say(f"{what} is verified ({result.state}).", "green", bold=True)
    for line in (result.sentence, *result.notes):
        say(line)


def _show_seal(report: SealReport) -> None:
    if report.ok:
        say(f"The seal is verified for commit {report.commit[:12]}.", "green", bold=True)
        say(f"Run {report.run} of workflow {report.workflow}, signed by key {report.key[:12]}.")
        base = f"commit {report.base_commit[:12]}" if report.base_commit else "an empty repository"
        say(f"Its gates judged the changes since {base}.\n")
        columns = ("step", "gate", "status", "summary")
        rows = [[gate[column] for column in columns] for gate in report.gates]
        rows += [[skip["step"], skip["gate"], "skipped", skip["reason"]] for skip in report.skips]
        table(columns, rows)
        for approver in report.approvers:
            say("Granted by {actor} via {channel}: {title}".format(**approver))
        for waiver in report.waivers:
            say("Gate {gate} was waived by {actor}: {reason}".format(**waiver), "yellow")
        for again in report.reruns:
            say("Run again here, gate {gate} {status}: {summary}".format(**again))
    else:
        say(f"The seal FAILS verification for commit {report.commit[:12]}.", "red", bold=True)
    for line in (*report.problems, *report.notes):
        say(line)
