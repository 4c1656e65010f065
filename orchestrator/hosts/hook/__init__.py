"""The hook: one payload in, at most one JSON answer out, and no crash that lets a call through.

The entry point is in this file because each further module would slow every tool call.
"""

from __future__ import annotations

import json
import os
import sys

from orchestrator.engine.run.markers import may_be_governed
from orchestrator.errors import BadInput, ModegateError
from orchestrator.hosts import adapter_for, load, traits_of
from orchestrator.hosts.hook.dispatch import handle
from orchestrator.hosts.protocol import CALL, MARGIN, NOTICES, TIMEOUTS, Event
from orchestrator.journal.home import state_home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

MAX_PAYLOAD = 32 * 1024 * 1024
REFUSE = 2  # With a message on stderr, this is the one failure that every host obeys.
COMPLAIN = 1  # The host shows the message and goes on.
RECOVERY = (
    "A person can run `modegate doctor` to find the fault, or `modegate abort` to end the run."
)


def main(host: str) -> int:
    data = sys.stdin.buffer.read(MAX_PAYLOAD + 1)
    status, text = respond(host, data, os.environ, alarm=True)
    if text:
        print(text, file=sys.stderr if status else sys.stdout)
    return status


def respond(
    host: str, data: bytes, environ: Mapping[str, str], *, alarm: bool = False
) -> tuple[int, str]:
    """The exit status, and the answer or the error. `alarm` sets a deadline (main thread only)."""
    home, event = state_home(), Event(host, CALL, {})
    try:
        adapter = adapter_for(host)
    except BadInput as error:
        return REFUSE, str(error)
    try:
        event.payload = _parse(data)
        if (sender := _sender(host, event.payload)) != host:
            event.host, adapter = sender, adapter_for(sender)
            if load(sender, "adapter").has_own_hook(event, environ):
                return 0, ""  # that hook is sent the same event
        event.kind = _kind(event, adapter.EVENTS)
        if event.kind:
            adapter.read(event, environ)
        if not event.kind:
            return 0, ""
        if bound := environ.get("MODEGATE_SESSION"):
            event.session, event.can_ask = bound, False  # Nobody is watching a driven agent.
        if alarm:
            _set_alarm(TIMEOUTS[event.kind] - MARGIN)
        answer = adapter.write(event, handle(event, home, environ))
        return 0, json.dumps(answer) if answer else ""
    except Exception as error:
        log_if_unexpected(error, host=host, kind=event.kind)
        if not _sender_may_be_governed(home, event, data, environ):
            return 0, ""  # G9
        return REFUSE if event.kind == CALL else COMPLAIN, explain_failure(error, event.kind)  # G7
    finally:
        if alarm:
            _set_alarm(0)


def _sender(host: str, payload: dict[str, Any]) -> str:
    """The host that sent the payload. Some run the hooks that were set up for another."""
    for other, key in traits_of(host).borrowed_by.items():
        if key in payload and load(other, "adapter").is_sender(payload):
            return other
    return host


def _kind(event: Event, kinds: Mapping[str, str]) -> str:
    """The event's kind, or nothing for one that only reports. Any other may be a call (G7)."""
    name = event.required("hook_event_name")
    if name in kinds or name.lower() in NOTICES or name.lower().startswith(("post", "after")):
        return kinds.get(name, "")
    raise BadInput(
        f"The hook for {event.host} was sent the event {name[:80]!r}, which it does not know. If "
        "another host reads these settings, set that one up with `modegate init --host`."
    )


def _set_alarm(seconds: int) -> None:
    """Raise an error after this long, so that we refuse before the host times out. 0 cancels."""
    import _signal  # type: ignore[import-not-found]  # `signal` takes a millisecond to load

    def give_up(*_: object) -> None:
        raise ModegateError(f"There was no answer within {seconds} seconds.")

    if hasattr(_signal, "alarm"):  # Windows has none.
        _signal.signal(_signal.SIGALRM, give_up if seconds else _signal.SIG_DFL)
        _signal.alarm(seconds)


def _parse(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_PAYLOAD:
        raise BadInput("The hook's payload is over the limit of 32 MiB. Make the call smaller.")
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The hook's payload is not JSON ({error}).") from error
    if not isinstance(payload, dict):
        raise BadInput("The hook's payload is not a JSON object.")
    return payload


def _sender_may_be_governed(home: str, event: Event, data: bytes, env: Mapping[str, str]) -> bool:
    """Judged after a failure, from whatever can still be read of the payload."""
    traits = traits_of(event.host)
    sessions = [
        env.get("MODEGATE_SESSION"),
        event.session,
        _salvage(traits.session_key, event, data),
    ]
    folders = [event.cwd, _salvage("cwd", event, data), env.get(traits.project_variable), os.curdir]
    roots = event.payload.get("workspace_roots")
    folders += [root for root in roots if isinstance(root, str)] if isinstance(roots, list) else []
    try:
        known = [os.path.abspath(folder) for folder in folders if folder]
        return may_be_governed(home, next(filter(None, sessions), ""), known)
    except (OSError, ValueError):
        return True


def _salvage(key: str, event: Event, data: bytes) -> str | None:
    """A field of the payload, even of one that is cut off or too long to parse."""
    import re

    if value := event.optional(key):
        return value
    found = re.search(rb'"%b"\s*:\s*"([^"\\]*)"' % key.encode(), data[:65536])
    return os.fsdecode(found[1]) if found else None


def log_if_unexpected(error: Exception, **fields: object) -> None:
    """Keep a bug's traceback. This never raises, because the caller has yet to refuse (G7)."""
    if isinstance(error, ModegateError):
        return
    try:
        from orchestrator.log import internal_error
    except Exception:  # A broken installation may be the very cause.
        return
    internal_error(error, **fields)


def explain_failure(error: Exception, kind: str) -> str:
    cause = str(error) if isinstance(error, ModegateError) else f"Internal error: {error!r}."
    what = "denied this call, because it could not check it" if kind == CALL else "failed"
    return f"Modegate {what}. {cause}" + ("" if "`modegate " in cause else f" {RECOVERY}")
