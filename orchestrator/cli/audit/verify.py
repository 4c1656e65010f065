"""`modegate verify`: a range of commits, a seal, a run in a store, or an exported file."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.audit.reading.stores import open_run
from orchestrator.audit.seals.coverage import RangeReport, verify_range
from orchestrator.audit.seals.keys import Keys
from orchestrator.audit.seals.verification import SealReport, verify_seal
from orchestrator.audit.text import brief, one_line
from orchestrator.audit.verifying.verification import Verification, verify_file, verify_run
from orchestrator.cli.audit.options import StoreUrl
from orchestrator.cli.audit.range_view import show_range
from orchestrator.cli.options import Json, PolicyFiles, RunId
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
    key: Annotated[
        list[Path] | None,
        typer.Option(help="A public key to trust, or a folder of them. May be repeated."),
    ] = None,
    seal: Annotated[Path | None, typer.Option(help="Check this seal against a commit.")] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="REV", help="With --seal: the commit. Default: HEAD.")
    ] = None,
    span: Annotated[
        str | None,
        typer.Option(
            "--range",
            metavar="BASE..HEAD",
            help="Check that seals cover what these commits change.",
        ),
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="WORKFLOW", help="The workflow to demand. If repeated, any will do."),
    ] = None,
    allow_waivers: Annotated[
        bool, typer.Option("--allow-waivers", help="Accept seals with waived gates.")
    ] = False,
    allow_rebase: Annotated[
        bool, typer.Option("--allow-rebase", help="Accept a sealed patch on another base.")
    ] = False,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Run the seals' automatic gates again, here.")
    ] = False,
    policy: PolicyFiles = None,
    as_json: Json = False,
) -> None:
    """Check a branch (--range), a seal, or that a record is whole and who signed it.

    It names what does not hold, and exits with 1.
    """
    if sum(map(bool, (run or store, file, seal, span is not None))) > 1:
        raise BadInput(
            "Verify one thing at a time: a run, an export (--file), a seal (--seal) or a branch "
            "(--range)."
        )
    if not seal and span is None and (require or allow_waivers or rerun):
        raise BadInput("--require, --allow-waivers and --rerun go with --seal FILE or --range.")
    if policy and not seal and span is None:
        raise BadInput("--policy goes with --seal FILE or --range.")
    if commit and not seal:
        raise BadInput("--commit goes with --seal FILE.")
    if allow_rebase and span is None:
        raise BadInput("--allow-rebase goes with --range BASE..HEAD.")
    result: RangeReport | SealReport | Verification
    root, keys = Path(find_root(os.getcwd())), key or []
    if span is not None:
        result = verify_range(
            root,
            *_ends(span),
            keys=keys,
            require=require or [],
            allow_waivers=allow_waivers,
            allow_rebase=allow_rebase,
            rerun=rerun,
            policies=policy or [],
        )
    elif seal:
        result = verify_seal(
            root,
            seal,
            commit=commit,
            keys=keys,
            require=require or [],
            allow_waivers=allow_waivers,
            rerun=rerun,
            policies=policy or [],
        )
    elif file:
        result = verify_file(file, keys=[*Keys.given(keys).pems], allow_open=allow_open)
    else:
        with open_run(run, store) as (records, listed):
            result = verify_run(records, listed, keys=[*Keys.given(keys).pems])
    if isinstance(result, Verification) and result.observed:
        result.fail(f"It was only observed. {result.sentence} Read it with `modegate show`.")
    if as_json:
        print_json(asdict(result))
    elif isinstance(result, RangeReport):
        show_range(result)
    elif isinstance(result, SealReport):
        _show_seal(result)
    else:
        _show_record(result)
    if not result.ok:
        raise typer.Exit(Refused.exit_code)


def _ends(span: str) -> tuple[str, str]:
    """Both of git's spellings mean what HEAD changes since it left BASE."""
    base, dots, head = span.partition("...") if "..." in span else span.partition("..")
    if not dots:
        raise BadInput(f"'{span}' is not a range. Write BASE..HEAD, as in origin/main..HEAD.")
    return base, head or "HEAD"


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
        for name, value in report.inputs.items():
            say(f"Input {name}: {brief(value)}")
        for taken in (taken for taken in report.steps if not taken["skipped"]):
            if taken["when"] and not taken["objected"]:
                say(f"Step {taken['step']} ran, as this was true: {one_line(taken['when'])}")
            if taken["items"]:
                say(f"Step {taken['step']} ran for each of: {brief(taken['items'])}")
        for approver in report.approvers:
            say("Granted by {actor} via {channel}: {title}".format(**approver))
        for signed in report.signatures:
            say(f"Signed by {', '.join(signed['signers'])}, as checked here: {signed['title']}")
        for waiver in report.waivers:
            say("Gate {gate} was waived by {actor}: {reason}".format(**waiver), "yellow")
        for again in report.reruns:
            say("Run again here, gate {gate} {status}: {summary}".format(**again))
    else:
        say(f"The seal FAILS verification for commit {report.commit[:12]}.", "red", bold=True)
    for line in (*report.problems, *report.notes):
        say(line)
