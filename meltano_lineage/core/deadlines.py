"""Ending work at a moment of `time.monotonic`, wherever it waits."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Overdue(BaseException):
    """Like KeyboardInterrupt, it passes through every library's `except Exception`."""


@contextmanager
def interrupted_at(deadline: float) -> Iterator[None]:
    """Raise `Overdue` in the block. That takes SIGALRM: off the main thread it does nothing."""
    is_main = threading.current_thread() is threading.main_thread()
    if deadline == math.inf or not is_main or not hasattr(signal, "setitimer"):
        yield
        return

    def interrupt(*_: object) -> None:
        raise Overdue

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 0.001))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
