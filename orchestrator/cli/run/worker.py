"""`modegate worker`."""

import asyncio
from typing import Annotated

import typer

from orchestrator.audit.reading.stores import require_extra
from orchestrator.cli.options import PackKeys
from orchestrator.cli.output import say, warn
from orchestrator.cli.run.command import with_overrides
from orchestrator.cli.run.lines import describe
from orchestrator.cli.temporal.options import Queue
from orchestrator.engine.driver.folder import Options
from orchestrator.engine.people_only import require_person
from orchestrator.engine.run.engine import Engine
from orchestrator.gates.wording import counted
from orchestrator.hosts.headless.step_agents import require_known
from orchestrator.journal import signing
from orchestrator.journal.chain import Event
from orchestrator.temporal.store import RunStore
from orchestrator.temporal.turns import Post

_UNLESS_NAMED = "for a run that names no agent."


def worker(
    temporal: Annotated[str, typer.Option(metavar="ADDRESS", help="The server's HOST:PORT.")],
    key: PackKeys = None,
    setup: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="Run in each step's clone first, as to install packages."),
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="HOST", help=f"A host, {_UNLESS_NAMED}")
    ] = None,
    agent_command: Annotated[
        str | None, typer.Option(metavar="CMD", help=f"A shell command, {_UNLESS_NAMED}")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model that --agent uses.")] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Steps of different runs to take at once.")] = 1,
    queue: Queue = None,
) -> None:
    """Take steps of this project's runs from a Temporal task queue, each in a clone of its own.

    Start it in a clone that can fetch from and push to the project's remote. It runs whatever the
    machines that it trusts ask for: this one, the project's signers, and each --key.
    """
    with Engine() as engine:
        require_person(engine.home)
    require_extra("temporal", "temporalio")
    from orchestrator.temporal.worker import work

    require_known(agent, "--agent")
    options = with_overrides(Options(), agent, agent_command, model, None)
    store = RunStore(engine.root, engine.home, key)
    queue = queue or store.default_queue

    def ready() -> None:
        say(f"Taking steps from the queue {queue}, until Ctrl-C.", bold=True)
        trusted = counted(len(store.keys.pems), "key")
        say(f"It trusts {trusted}. Its own is {signing.public_key_path(store.home)}.")

    asyncio.run(work(temporal, queue, Post(store, options, setup, _tell), jobs, ready))
    store.leave()


def _tell(run: str, news: Event | str) -> None:
    if isinstance(news, str):
        warn(f"{run}  {news}")
        return
    for line in describe(news):
        say(f"{run}  {line.text}", line.color)
