"""What `doctor` says of the notifier."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from orchestrator.engine.run.notify import delivery
from orchestrator.hosts.setup.installer import Finding


def check_notifier(home: str, root: Path) -> Iterator[Finding]:
    failed, sent = delivery.last(home, root, failed=True), delivery.last(home, root, failed=False)
    worked = f"it last worked at {_local(sent.time)}" if sent else "it has not run yet"
    if not failed:
        yield Finding("notify", "ok", worked)
        return
    problem = " ".join(failed.problem.split())
    about = f"the '{failed.event}' notice of run {failed.run}"
    failure = f"it last failed at {_local(failed.time)}, on {about}: {problem}"
    if sent and sent.time > failed.time:
        yield Finding("notify", "ok", f"{worked}, and {failure}")
    else:
        fix = "Mend `notify` in the config, or what it calls. A notice is not sent again."
        yield Finding("notify", "warning", failure, fix)


def _local(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().isoformat(" ", "seconds")
