"""The diagnostic log, for whoever debugs Modegate. What a run did is in the journal instead.

MODEGATE_DEBUG=1 sends it to stderr as text, and MODEGATE_DEBUG=json as JSON lines. An internal
error also goes to a file in the state folder, because hosts often hide a hook's stderr.
structlog is imported only when there is something to write.
"""

from __future__ import annotations

import os
import sys
from contextvars import ContextVar

from orchestrator.journal.home import state_home
from orchestrator.journal.masking import mask_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TextIO

MAX_FILE = 1 << 20  # bytes; a longer file of errors is renamed, and a new one begun
_CONTEXT: ContextVar[dict[str, object]] = ContextVar("log context")


class bound:
    """Adds fields, such as the run, step and gate, to all that is logged inside the block."""

    def __init__(self, **fields: object) -> None:
        self._fields = {**_CONTEXT.get({}), **fields}

    def __enter__(self) -> None:
        self._token = _CONTEXT.set(self._fields)

    def __exit__(self, _type: object, error: BaseException | None, _trace: object) -> None:
        _CONTEXT.reset(self._token)
        if error:  # it is logged where it is caught, which is outside this block
            vars(error).setdefault("log_context", self._fields)


def errors_path() -> str:
    return os.path.join(state_home(), "errors.log")


def debug(event: str, **fields: object) -> None:
    if form := _form():
        _logger(sys.stderr, as_json=form == "json").debug(event, **fields)


def internal_error(error: BaseException, **fields: object) -> None:
    """Keeps the traceback of a bug. It never raises, as the caller still has to refuse (G7)."""
    fields = {**vars(error).get("log_context", {}), **fields, "exc_info": error}
    try:
        if form := _form():
            _logger(sys.stderr, as_json=form == "json").error("internal error", **fields)
        path = errors_path()
        if os.path.exists(path) and os.path.getsize(path) > MAX_FILE:
            os.replace(path, f"{path}.1")
        os.makedirs(state_home(), mode=0o700, exist_ok=True)
        with open(path, "a", encoding="utf-8", errors="backslashreplace") as file:
            _logger(file, as_json=form == "json").error("internal error", **fields)
    except Exception:
        pass


def _form() -> str:
    """The value of MODEGATE_DEBUG, or nothing if it reads as off."""
    value = os.environ.get("MODEGATE_DEBUG", "").lower()
    return "" if value in ("0", "false", "no", "off") else value


def _logger(stream: TextIO, *, as_json: bool) -> Any:
    import structlog

    console = structlog.dev.ConsoleRenderer(
        colors=False, exception_formatter=structlog.dev.plain_traceback
    )
    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        lambda _logger, _level, fields: mask_all(fields),
        structlog.processors.JSONRenderer() if as_json else console,
    ]
    return structlog.wrap_logger(structlog.PrintLogger(stream), processors).bind(**_CONTEXT.get({}))
