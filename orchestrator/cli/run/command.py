"""`modegate run`."""

import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.cli.main import INTERRUPTED
from orchestrator.cli.options import Base, Inputs, PackKeys
from orchestrator.cli.output import WAITING, warn
from orchestrator.cli.people import given_inputs
from orchestrator.cli.run.elsewhere import Elsewhere, Store, Wait
from orchestrator.cli.run.packed import arrive, names_a_file
from orchestrator.cli.run.view import View, choose_view
from orchestrator.cli.temporal.options import Detach, Queue, Temporal
from orchestrator.definitions.checks.project import warnings_at_start
from orchestrator.engine.driver.budgets import blind_spots
from orchestrator.engine.driver.folder import DEFAULT_JOBS, Options, RunFolder
from orchestrator.engine.driver.loop import Driver, Ending, closed
from orchestrator.engine.driver.turns import CHANNEL
from orchestrator.engine.people_only import require_person
from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.opening import Opening, already_open, checked_inputs, new_id
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput, Refused
from orchestrator.hosts.headless.step_agents import AGENTS, StepAgents, extend_hooks, prove_hooks
from orchestrator.journal.snapshot import Snapshot
from orchestrator.packs import readiness
from orchestrator.worktree.linked import branch_of, new_worktree

_EXIT_CODES = {"finished": 0, "handed over": 0, "waiting": WAITING, "interrupted": INTERRUPTED}
_NO_HOOK = (
    "The agent command has no hook: nothing stops its actions as they happen, and it is checked "
    "only by the gates."
)


def run(
    workflow: Annotated[str | None, typer.Argument(help="See `modegate workflows`.")] = None,
    task: Annotated[str, typer.Option(help="What the agents are to do.")] = "",
    inputs: Inputs = None,
    base: Base = None,
    agent: Annotated[
        str | None, typer.Option(metavar="HOST", help=f"One of: {', '.join(AGENTS)}.")
    ] = None,
    agent_command: Annotated[
        str | None,
        typer.Option(
            metavar="CMD",
            help="Any shell command, given the prompt on stdin. It has no hook, so it is checked "
            "only by the gates.",
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model that --agent uses.")] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help=f"Agents to run at once. Default: {DEFAULT_JOBS}."),
    ] = None,
    worktree: Annotated[
        bool, typer.Option("--worktree", help="Work in a new git worktree, on a new branch.")
    ] = False,
    resume: Annotated[
        str | None,
        typer.Option(metavar="RUN|FILE", help="Carry on with a run or a pack, and its options."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print events as JSON Lines.")] = False,
    key: PackKeys = None,
    temporal: Temporal = None,
    queue: Queue = None,
    detach: Detach = False,
    store: Store = None,
    wait: Wait = False,
) -> None:
    """Take a workflow to its end, with a fresh headless agent for each step.

    Exits with 0 when the run is finished, 1 when it failed and can be resumed, and 3 when it waits
    for a person.
    """
    if not (workflow or resume):
        raise BadInput("Name a workflow, as in `modegate run feature`, or give --resume RUN.")
    if resume and (task or worktree or inputs or base):
        raise BadInput(
            "A run keeps its task, inputs, base and worktree. Leave those out with --resume."
        )
    if not temporal and (queue or detach):
        raise BadInput("--queue and --detach are for a run on workers. Add --temporal ADDRESS.")
    if detach and wait:
        raise BadInput("Give either --detach or --wait, not both.")
    if temporal and store:
        warn("The store is not used: answers reach workers with `modegate approve --temporal`.")
    if temporal and worktree:
        raise BadInput("Workers have clones of their own. Leave --worktree out with --temporal.")
    view, elsewhere = choose_view(as_json), Elsewhere(store, wait)
    given = partial(with_overrides, agent=agent, command=agent_command, model=model, jobs=jobs)
    with Engine() as engine, _sigterm_as_ctrl_c():
        require_person(engine.home)
        if resume and names_a_file(resume):
            resume = arrive(engine, Path(resume), key, workflow, None if temporal else given)
        if temporal:
            from orchestrator.cli.run.handover import handover

            with handover(engine, temporal, key, view, queue) as workers:
                if resume:
                    found = workers.resume(resume, given)
                else:
                    snapshot, values = _compiled(engine, workflow or "", inputs)
                    found = workers.begin(snapshot, task, values, base, given(Options()))
                ending = workers.leave(found) if detach else workers.follow(found, for_people=wait)
        elif resume:
            found = _driven_run(engine, resume, workflow)
            folder = RunFolder(engine.home, found.id)
            options = given(folder.options())
            ending = _resume(engine, found, folder, options, view, elsewhere)
        else:
            options = given(Options())
            ending = _begin(
                engine, workflow or "", task, inputs, base, worktree, options, view, elsewhere
            )
    raise typer.Exit(_EXIT_CODES.get(ending.state, Refused.exit_code))


def with_overrides(
    saved: Options, agent: str | None, command: str | None, model: str | None, jobs: int | None
) -> Options:
    if agent is not None and command is not None:
        raise BadInput("Give either --agent or --agent-command, not both.")
    if command is not None and not command.strip():
        raise BadInput("--agent-command is empty. Give the program to run for each step.")
    if (agent is not None and agent != saved.agent) or command:
        saved = Options(agent, command, jobs=saved.jobs)
    if model and not saved.agent:
        raise BadInput("--model needs --agent. A step of a workflow can also set its own `model`.")
    return replace(saved, model=model or saved.model, jobs=jobs or saved.jobs)


def _driven_run(engine: Engine, prefix: str, workflow: str | None) -> Run:
    row = engine.find(prefix)
    assert row
    if not row.workflow:
        raise BadInput(f"Run {row.id} is a bare mode, and has no steps to drive.")
    if workflow not in (None, row.workflow):
        raise BadInput(f"Run {row.id} is of workflow {row.workflow}. Leave '{workflow}' out.")
    if absence := engine.absence(row):
        raise Refused(absence)
    found = engine.ledger.load(row.id)
    if not found.outcome:
        found.require_not_paused()
    return found


def _compiled(
    engine: Engine, workflow: str, pairs: list[str] | None
) -> tuple[Snapshot, dict[str, Any]]:
    catalog = engine.catalog()
    snapshot = catalog.for_workflow(workflow)
    for problem in warnings_at_start(catalog, workflow):
        warn(str(problem))
    return snapshot, checked_inputs(snapshot, given_inputs(catalog, workflow, pairs))


def _begin(
    engine: Engine,
    workflow: str,
    task: str,
    pairs: list[str] | None,
    base: str | None,
    worktree: bool,
    options: Options,
    view: View,
    elsewhere: Elsewhere,
) -> Ending:
    snapshot, inputs = _compiled(engine, workflow, pairs)
    assert snapshot["workflow"]
    step_agents = StepAgents(snapshot["workflow"], options)
    if not worktree and (rows := engine.open_rows()) and rows[0].workflow:
        instead = f"Carry on with `modegate run --resume {rows[0].id}`, or add --worktree."
        raise Refused(f"{already_open(rows[0].id, rows[0].workflow)}\n{instead}")
    prove_hooks(engine.root, step_agents.hosts)
    with ExitStack() as stack:
        if worktree:
            opening = _prepare_in_worktree(engine, snapshot, task, inputs, base, step_agents, stack)
        else:
            opening = Person(engine, CHANNEL).prepare(snapshot, task, inputs=inputs, base=base)
        # The options are saved before the run opens, so a killed driver can always be resumed.
        folder = RunFolder(engine.home, opening.id)
        stack.enter_context(folder.held())
        folder.save(options)
        started = opening.open()
        view.begin(started, opening.obstacles, branch_of(started.id) if worktree else None)
        _warn_of_blind_spots(engine, started, step_agents)
        return _drive(opening.engine, started, folder, step_agents, options, view, elsewhere)


def _prepare_in_worktree(
    origin: Engine,
    snapshot: Snapshot,
    task: str,
    inputs: Mapping[str, Any],
    base: str | None,
    step_agents: StepAgents,
    stack: ExitStack,
) -> Opening:
    run_id = new_id()
    with new_worktree(origin.root, run_id) as root:
        if step_agents.hosts:
            extend_hooks(root, step_agents.hosts)
        engine = stack.enter_context(Engine(root, origin.home))
        return Person(engine, CHANNEL).prepare(snapshot, task, run_id, inputs=inputs, base=base)


def _resume(
    engine: Engine,
    found: Run,
    folder: RunFolder,
    options: Options,
    view: View,
    elsewhere: Elsewhere,
) -> Ending:
    assert found.workflow
    with folder.held():
        if found.outcome:
            ending = closed(engine, found)
            view.end(found, ending, folder.path)
            return ending
        step_agents = StepAgents(found.workflow, options)
        prove_hooks(Path(found.root), step_agents.hosts)
        before = folder.options()
        folder.save(options)
        if found.arrivals and (gates := readiness.lacking(found)):
            warn(readiness.listed(gates))
        view.resume(found)
        same_agent = (before.agent, before.agent_command) == (options.agent, options.agent_command)
        if not (same_agent and found.spending.total.agents):  # or an earlier driver has said it
            _warn_of_blind_spots(engine, found, step_agents)
        with Engine(found.root, engine.home) as run_engine:
            return _drive(run_engine, found, folder, step_agents, options, view, elsewhere)


def _warn_of_blind_spots(engine: Engine, current: Run, step_agents: StepAgents) -> None:
    for line in blind_spots(current, step_agents.agents(current.root, engine.home)):
        warn(line)


def _drive(
    engine: Engine,
    current: Run,
    folder: RunFolder,
    step_agents: StepAgents,
    options: Options,
    view: View,
    elsewhere: Elsewhere,
) -> Ending:
    if step_agents.has_command:
        warn(_NO_HOOK)
    engine.progress = view.progress
    agents = step_agents.agents(current.root, engine.home)

    def drive() -> Ending:
        with view.watching():
            return Driver(engine, folder, agents, view, options.jobs, view.warn).drive()

    ending = elsewhere.attend(engine, current, drive, view.resume)
    view.end(engine.ledger.load(current.id), ending, folder.path)
    return ending


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """Treats SIGTERM as Ctrl-C, so that a cancelled CI job still records its agents' exits."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
