"""A person's view of the runs that workers have."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.audit.reading.stores import require_extra
from orchestrator.engine.run.engine import Engine
from orchestrator.journal.events import ApprovalRequested
from orchestrator.packs.file import Pack
from orchestrator.temporal.store import RunStore

if TYPE_CHECKING:
    from orchestrator.temporal.client import Server


class Remote(NamedTuple):
    store: RunStore
    server: "Server"
    flags: str  # what another command needs to reach it

    def queue_of(self, pack: Pack) -> str:
        return str(pack.manifest.options.get("queue") or self.store.default_queue)

    def wake(self, pack: Pack, answer: object = None) -> None:
        self.server.wake(pack.run.id, pack.manifest.seq, self.queue_of(pack), answer)


@contextmanager
def reached(engine: Engine, address: str, keys: list[Path] | None) -> Iterator[Remote]:
    require_extra("temporal", "temporalio")
    from orchestrator.temporal.client import Server

    store = RunStore(engine.root, engine.home, keys)
    words = ["--temporal", address, *(word for key in keys or () for word in ("--key", str(key)))]
    with Server(address) as server:
        yield Remote(store, server, f" {shlex.join(words)}")


def as_shown(pack: Pack, request: ApprovalRequested) -> ApprovalRequested:
    """With the documents that the worker read for the approver."""
    shown, stop = copy(request), pack.manifest.stop
    if stop and (lines := stop.shown.get(str(request.seq))):
        shown.data = {**request.data, "lines": lines}
    return shown
