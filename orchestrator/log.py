"""Diagnostics for whoever debugs Modegate. They go to stderr, and only with MODEGATE_DEBUG set."""

import os
import sys
from typing import Any


def log(event: str, **fields: Any) -> None:
    if not os.environ.get("MODEGATE_DEBUG"):
        return
    import structlog

    processors: list[Any] = [
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        ),
    ]
    structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors).debug(event, **fields)
