"""Choosing a store, and a run in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from orchestrator.engine.run.engine import Engine
from orchestrator.errors import BadInput, UnknownRun
from orchestrator.journal.filters import Filter
from orchestrator.journal.home import state_home
from orchestrator.journal.records import ListedRun, LocalRecords, Records


def require_extra(extra: str, *modules: str) -> None:
    if not all(find_spec(module) for module in modules):
        raise BadInput(f"This needs Modegate's `{extra}` extra. Install `modegate[{extra}]`.")


def open_records(url: str | None = None) -> Records:
    """The team's store at `url`, or else this machine's journal."""
    if url is None:
        return LocalRecords(state_home())
    require_extra("postgres", "psycopg")
    from orchestrator.audit.team.records import TeamRecords

    return TeamRecords(url)


@contextmanager
def open_run(run: str | None, url: str | None = None) -> Iterator[tuple[Records, ListedRun]]:
    """The run with this id or prefix. By default it is this worktree's open or latest run."""
    with Engine() as engine:
        here = str(engine.root)
        if not run and url is None and (row := engine.find()):
            run = row.id
    with open_records(url) as records:
        try:
            found = [records.find(run)] if run else records.runs(Filter(root=here), 1)
        except UnknownRun as error:
            from orchestrator.audit.reading.elsewhere import ways_to_other_runs

            if run and url is None and (ways := ways_to_other_runs(run)):
                said = f"No run on this machine has an id that starts with '{run}'. {ways}"
                raise UnknownRun(said) from error
            raise
        if not found:
            raise BadInput("This worktree has no run. To name another's, see `modegate runs`.")
        yield records, found[0]
