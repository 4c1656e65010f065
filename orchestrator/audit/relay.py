"""Takes a waiting run to the team's store, and brings people's signed answers back.

Only a run that has approvers does this, and never from a hook. Most callers find nothing to do, so
the imports wait.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError, Refused
from orchestrator.journal.chain import digest

CHANNEL = "store"
_CAUSES_SHOWN = 3


def remember(home: str, run: Run, url: str) -> None:
    """The run's store from now on. It is kept off the record, and without its password."""
    if "approvers" in run.snapshot and not run.outcome:
        url = re.sub(r"^(\w+://[^/@:]*):[^/]*@", r"\1@", url)
        address, _, query = url.partition("?")
        kept = "&".join(pair for pair in query.split("&") if "password=" not in pair)
        file = _file(home, run.id, "store")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{address}?{kept}".removesuffix("?"))


def store_of(home: str, run: Run) -> str | None:
    """Never from the environment, by which an agent's `status` could send the record anywhere."""
    if "approvers" not in run.snapshot:
        return None
    file = _file(home, run.id, "store")
    return file.read_text() if file.exists() else run.snapshot["config"].get("store")


def exchange(engine: Engine, run_id: str, url: str, tell: Callable[[str], None]) -> None:
    """Picks up answers, then sends the run. It raises nothing: people here can still answer."""
    try:
        from orchestrator.audit.reading.stores import require_extra

        require_extra("postgres", "psycopg")
        from orchestrator.audit.team.sync import send_one

        try:
            _pick_up(engine, run_id, url, tell)
        finally:
            send_one(engine.home, url, run_id)
    except ModegateError as error:
        tell(f"Run {run_id} cannot be answered from another machine. {error}")


def _pick_up(engine: Engine, run_id: str, url: str, tell: Callable[[str], None]) -> None:
    """Hands the engine each answer that it has not seen."""
    from orchestrator.audit.reading.stores import open_records
    from orchestrator.audit.team.answers import waiting_for
    from orchestrator.engine import signed

    run, file = engine.ledger.load(run_id), _file(engine.home, run_id, "answers-seen")
    if run.paused or not run.requests:
        return
    seen = set(file.read_text().split()) if file.exists() else set()
    known, causes = len(seen), []
    with open_records(url) as records:
        for answer, sender in waiting_for(records, run):
            if (name := digest(answer)) in seen:
                continue
            try:
                signed.accept(engine, answer, CHANNEL)
            except Refused as error:
                if engine.ledger.load(run_id).paused:  # the answer may be good
                    break
                causes.append(f"An answer that role {sender} sent does not count. {error}")
            seen.add(name)
            if not engine.ledger.load(run_id).requests:
                break
    if len(seen) > known:
        with suppress(OSError):  # the folder goes when the run closes
            file.write_text("\n".join(seen))
    for cause in causes[:_CAUSES_SHOWN]:
        tell(cause)
    if len(causes) > _CAUSES_SHOWN:
        tell(f"Nor do {len(causes) - _CAUSES_SHOWN} more.")


def catch_up(engine: Engine, run_id: str | None, tell: Callable[[str], None]) -> None:
    run = _readable(engine, run_id)
    if run and run.requests and (url := store_of(engine.home, run)):
        exchange(engine, run.id, url, tell)


def after_sync(engine: Engine, run_ids: list[str], url: str, tell: Callable[[str], None]) -> None:
    """People may now answer these runs there, so each that has no store yet takes this one."""
    for run in filter(None, (_readable(engine, run_id) for run_id in run_ids)):
        if not store_of(engine.home, run):
            remember(engine.home, run, url)
        if "approvers" in run.snapshot and run.requests:
            exchange(engine, run.id, url, tell)


@contextmanager
def around(engine: Engine, run_id: str | None, tell: Callable[[str], None]) -> Iterator[None]:
    """For a move: answers arrive before it, and what it asks or ends goes out after it."""
    run = _readable(engine, run_id)
    if not (run and (url := store_of(engine.home, run))):
        yield
        return
    if was_asking := bool(run.requests):
        exchange(engine, run.id, url, tell)
    seq = engine.ledger.load(run.id).seq
    try:
        yield
    finally:
        run = _readable(engine, run_id)
        if run and run.seq > seq and (was_asking or run.requests or run.outcome):
            exchange(engine, run.id, url, tell)


def around_a_persons_command(engine: Engine) -> AbstractContextManager[None]:
    rows = []
    with suppress(ModegateError):  # the command itself deals with a journal that cannot be used
        rows = engine.store.open_runs(str(engine.root)) if Path(engine.store.path).exists() else []
    return around(engine, rows[0].id if rows else None, engine.progress)


def call_mode_tool(engine: Engine, caller: Caller, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The mode tool, with the store's answers. Trouble with the store is added to a refusal."""
    from orchestrator.engine.tool import operations

    member, trouble = None, list[str]()
    if arguments.get("operation") in ("current", "set", "clear", "submit", "verify"):
        with suppress(ModegateError):  # the tool reports it
            member = engine.member(caller)
    with around(engine, member.row.id if member else None, trouble.append):
        result = operations.call_mode_tool(engine, caller, arguments)
    if trouble and result["error"]:
        result["error"]["message"] += "".join(f"\n{line}" for line in dict.fromkeys(trouble))
    return result


def _readable(engine: Engine, run_id: str | None) -> Run | None:
    with suppress(ModegateError):  # the caller meets it too, and reports it
        return engine.ledger.load(run_id) if run_id else None
    return None


def _file(home: str, run: str, name: str) -> Path:
    return Path(home, "scratch", run, name)
