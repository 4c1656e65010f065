"""The commands that only a person may run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from orchestrator.audit import relay
from orchestrator.cli.options import Base, Inputs, Json, PackKeys, RunId
from orchestrator.cli.output import WAITING, print_json, say, warn
from orchestrator.cli.status.view import OBSERVED
from orchestrator.cli.temporal.options import Temporal
from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.checks.project import warnings_at_start
from orchestrator.engine.moves.outcome import AWAITS_PERSON
from orchestrator.engine.people_only import require_person
from orchestrator.engine.person import Person
from orchestrator.engine.run.briefing import already_wrong
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.flow_notes import why_stopped
from orchestrator.engine.run.pinned_gates import detour_gates
from orchestrator.engine.run.relocation import is_gone
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.status import summary
from orchestrator.errors import Refused, StoreError
from orchestrator.gates.wording import counted
from orchestrator.journal.events import ApprovalRequested

Reason = Annotated[str, typer.Option(help="Why, for the agent and the record.")]
_DIRTY_SHOWN = 20


@contextmanager
def as_person() -> Iterator[Person]:
    with Engine(progress=warn) as engine:
        require_person(engine.home)
        with suppress(StoreError):  # the command itself deals with a journal that cannot be used
            engine.catch_up()
        with relay.around_a_persons_command(engine):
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
        where = f"in step {run.step}" if run.open else f"now {run.state}"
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
    if run.observed:
        say(OBSERVED, "yellow")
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


def show_requests(requests: Sequence[ApprovalRequested]) -> None:
    for request in requests:
        say(request.title, bold=True)
        for line in request.lines:
            say("  " + line.replace("\n", "\n    "))
        if request.adopts:
            say("`modegate diff` shows the whole change.")


def abort(
    run: RunId = None,
    reason: Reason = "",
    as_json: Json = False,
    temporal: Temporal = None,
    key: PackKeys = None,
) -> None:
    """End the run where it stands. This works even when the journal is damaged."""
    if temporal:
        from orchestrator.cli.temporal.people import abort_on_workers

        with as_person() as person:
            done = abort_on_workers(person, temporal, key, run, reason)
        print_json({"message": done}) if as_json else say(done)
        return
    with as_person() as person:
        gone = None
        with suppress(StoreError):
            if run and (row := person.engine.find(run)) and is_gone(row):
                gone = f"Aborted run {row.id}. Its folder is gone from {row.root}."
        done = person.abort(run, reason)
        if gone and done.startswith("Aborted"):
            done = gone
    print_json({"message": done}) if as_json else say(done)
