"""The commands that only a person may run."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from orchestrator.cli.options import Base, Inputs, Json, RunId
from orchestrator.cli.output import WAITING, print_json, say, warn
from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.checks.project import warnings_at_start
from orchestrator.engine.driver.history import History
from orchestrator.engine.driver.turns import CHANNEL
from orchestrator.engine.moves.outcome import AWAITS_PERSON
from orchestrator.engine.person import Person, require_person
from orchestrator.engine.run.briefing import already_wrong
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.flow_notes import why_stopped
from orchestrator.engine.run.pinned_gates import detour_gates
from orchestrator.engine.run.relocation import is_gone
from orchestrator.engine.run.state import COMMAND_OF, Run
from orchestrator.engine.run.status import request_summary, summary
from orchestrator.errors import Refused, StoreError
from orchestrator.gates.wording import counted
from orchestrator.journal.events import ApprovalRequested

Reason = Annotated[str, typer.Option(help="Why, for the agent and the record.")]
RequestId = Annotated[
    int | None, typer.Option("--request", help="Answer this one of several; see `modegate status`.")
]
ForRun = Annotated[
    bool, typer.Option("--for-run", help="Grant this kind of call for the rest of the run.")
]
_DIRTY_SHOWN = 20


@contextmanager
def as_person() -> Iterator[Person]:
    with Engine(progress=warn) as engine:
        require_person(engine.home)
        with suppress(StoreError):  # the command itself deals with a journal that cannot be used
            engine.catch_up()
        yield Person(engine, "cli")


def start(
    workflow: Annotated[str, typer.Argument(help="See `modegate workflows`.")],
    task: Annotated[str, typer.Option(help="What the agent is to do.")] = "",
    inputs: Inputs = None,
    base: Base = None,
    as_json: Json = False,
) -> None:
    """Start a workflow. It governs every agent session in this worktree."""
    with as_person() as person:
        run, obstacles = person.start(
            workflow, task, given_inputs(person.engine.catalog(), workflow, inputs), base
        )
        for problem in warnings_at_start(person.engine.catalog(), workflow):
            warn(str(problem))
    if as_json:
        print_json({**summary(run), "dirty": run.base.dirty, "cannot_run": obstacles})
    else:
        where = f"in step {run.step}" if run.open else f"which is {run.state}"
        say(f"Started run {run.id}: workflow {workflow}, {where}.", bold=True)
        show_opening(run, obstacles)
        if stopped := why_stopped(run):
            say(stopped, "red")
    if run.flow.stop:
        raise typer.Exit(WAITING if run.state == "waiting" else Refused.exit_code)


def given_inputs(catalog: Catalog, workflow: str, pairs: list[str] | None) -> dict[str, Any]:
    """The values of `--input`, each of the type that the workflow asks for."""
    if not (pairs and (spec := catalog.for_workflow(workflow)["workflow"])):
        return {}
    from orchestrator.definitions.language.values import parse_inputs

    return parse_inputs(spec, pairs)


def show_opening(run: Run, obstacles: dict[str, str]) -> None:
    """Lists the files that were already changed, and the gates that cannot run (`obstacles`)."""
    if run.started.base:
        files = counted(run.change.total if run.change else 0, "file")
        say(f"Its base is commit {(run.base.commit or '')[:12]}, and {files} changed since then.")
    if dirty := run.base.first["dirty"]:
        say("Already changed before the run, so not counted as its work:")
        for path in dirty[:_DIRTY_SHOWN]:
            say(f"  {path}")
        if len(dirty) > _DIRTY_SHOWN:
            say(f"  and {len(dirty) - _DIRTY_SHOWN} more")
    if known := already_wrong(run):
        say("Already so before the run:", "yellow")
        say("\n".join(f"  {line}" for line in known))
    optional = obstacles.keys() & detour_gates(run)
    for gates, consequence in (
        (obstacles.keys() - optional, "and will hold the run when it reaches them"),
        (optional, "which matters only if the run takes a detour that has them"),
    ):
        if gates:
            say(f"These gates cannot run, {consequence}:", "yellow")
            say("\n".join(f"  {gate}: {why}" for gate, why in obstacles.items() if gate in gates))
    if obstacles:
        say("A run keeps the config it started with: after changing that, abort and start again.")


def mode(
    name: Annotated[str, typer.Argument(help="A mode, a step of the open workflow, or 'off'.")],
    as_json: Json = False,
) -> None:
    """Set a mode for this worktree.

    In a workflow this goes through the same gates as the agent's request, and 'off' aborts.
    """
    with as_person() as person:
        if name == "off":
            done = person.mode_off()
            print_json({"message": done}) if as_json else say(done)
            return
        outcome = person.set_mode(name)
        row = person.engine.find()
        run = person.engine.ledger.load(row.id) if row else None
    if as_json:
        error = None if outcome.ok else {"code": outcome.code, "message": outcome.message}
        print_json({**summary(run), "error": error})
    elif outcome.code in AWAITS_PERSON:
        say(f"This needs your approval: run `modegate approve`, then `modegate mode {name}` again.")
    elif not outcome.ok:
        raise Refused(outcome.text)
    elif run and run.outcome:
        say("\n".join([*outcome.notes, f"Run {run.id} is {run.outcome}."]))
    elif run:
        say(f"{run.mode_name()} mode is on in this worktree (run {run.id}).")
        for gate in run.declared_gates(run.place):
            if why := run.started.left_out.get(gate["name"]):
                say(f"  The {gate['name']} gate is left out: {why}")
    if not outcome.ok:
        raise typer.Exit(WAITING if outcome.code in AWAITS_PERSON else Refused.exit_code)


def approve(
    run: RunId = None,
    request: RequestId = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
    as_json: Json = False,
    for_run: ForRun = False,
) -> None:
    """Show what waits for you, and grant it: a plan, a move, one call, or your own edits."""
    with as_person() as person:
        found, requests = person.questions(run, request, for_run=for_run)
        if not as_json:
            show_requests(requests)
        if sys.stdin.isatty() and not (yes or as_json or typer.confirm("Approve?")):
            raise Refused(
                "Not approved. To tell the agent why, run `modegate reject --reason ...`."
            )
        person.answer(found, requests, granted=True, for_run=for_run)
        _report_answer(person, found, requests, "approved", as_json)


def reject(
    run: RunId = None, reason: Reason = "", request: RequestId = None, as_json: Json = False
) -> None:
    """Refuse what waits for you. The mode stays as it is, and the agent is given your reason."""
    with as_person() as person:
        found, requests = person.questions(run, request)
        person.answer(found, requests, granted=False, reason=reason)
        _report_answer(person, found, requests, "rejected", as_json)


def show_requests(requests: Sequence[ApprovalRequested]) -> None:
    for request in requests:
        say(request.title, bold=True)
        for line in request.lines:
            say("  " + line.replace("\n", "\n    "))
        if request.adopts:
            say("`modegate diff` shows the whole change.")


def _report_answer(
    person: Person, run: Run, requests: Sequence[ApprovalRequested], verb: str, as_json: bool
) -> None:
    if as_json:
        print_json({"run": run.id, verb: [request_summary(request) for request in requests]})
        return
    titles = "; ".join(request.title for request in requests)
    history = History(run.id)
    history.catch_up(person.engine.store)
    onward = "Tell the agent to go on."
    if ended := person.engine.ledger.load(run.id).outcome:
        onward = f"Run {run.id} has ended as {ended}."
    elif history.usage.agents or run.started.channel == CHANNEL or not run.place:
        onward = f"Unless its driver still runs, go on with `modegate run --resume {run.id}`."
    say(f"{verb.capitalize()} ({titles}). {onward}")
    for request in person.engine.ledger.load(run.id).awaited():
        say(f"Still waiting (request {request.seq}): {request.title}", "yellow")


def waive(
    gate: Annotated[str, typer.Argument(help="The gate's name, or a command step that failed.")],
    reason: Reason,
    run: RunId = None,
    as_json: Json = False,
) -> None:
    """Let one run go on without one gate. The record and the seal show the waiver."""
    with as_person() as person:
        waived = person.waive(gate, reason, run)
    if as_json:
        print_json(summary(waived))
    elif COMMAND_OF + gate in waived.waivers:
        say(f"The command of step {gate} counts as done in run {waived.id}. The record says so.")
    else:
        say(f"The {gate} gate is waived in run {waived.id}. The record and the seal will say so.")


def abort(run: RunId = None, reason: Reason = "", as_json: Json = False) -> None:
    """End the run where it stands. This works even when the journal is damaged."""
    with as_person() as person:
        gone = None
        with suppress(StoreError):
            if run and (row := person.engine.find(run)) and is_gone(row):
                gone = f"Aborted run {row.id}. Its folder is gone from {row.root}."
        done = person.abort(run, reason)
        if gone and done.startswith("Aborted"):
            done = gone
    print_json({"message": done}) if as_json else say(done)
