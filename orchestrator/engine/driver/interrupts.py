"""Ctrl-C and SIGTERM wait for work that must not be left half done."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_STOPPING = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def deferred() -> Iterator[None]:
    """A signal that arrives during the block takes effect after it."""
    arrived: list[int] = []
    try:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():  # no other is interrupted
                for each in _STOPPING:
                    before = signal.signal(each, lambda number, _: arrived.append(number))
                    stack.callback(signal.signal, each, before)
            yield
    finally:
        if arrived:
            signal.raise_signal(arrived[0])


@contextmanager
def shielded() -> Iterator[None]:
    """The same, also for the programs that the block runs: a terminal's Ctrl-C reaches git too."""
    with deferred():
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
