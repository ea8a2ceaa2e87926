"""`lineage:publish` as a step of a job, which it may neither hold up nor fail."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import Scope, View
from meltano_lineage.errors import SetupError, StoreDownError, UsageError

if TYPE_CHECKING:
    from meltano_lineage.sources.source import Servers

_READING_SHARE = 0.6
ENDING_SECONDS = 0.5


class TimeBudget:
    """Work ends itself by `deadline`. For what cannot be interrupted, a timer ends the process.

    That is as safe as a kill.
    """

    def __init__(self, seconds: float) -> None:
        self.status = 0
        """The exit status, should the timer end the process."""
        self._began = time.monotonic()
        self._start(seconds)

    def set(self, seconds: float) -> None:
        self.cancel()
        self._start(seconds)

    def cancel(self) -> None:
        self._timer.cancel()

    def _start(self, seconds: float) -> None:
        self.reading_deadline = self._began + _READING_SHARE * seconds
        self.deadline = self._began + seconds - ENDING_SECONDS
        left = self._began + seconds - time.monotonic()
        self._timer = threading.Timer(left, self._end, [seconds])
        self._timer.daemon = True
        self._timer.start()

    def _end(self, seconds: float) -> None:
        try:
            terminal.warn(f"The step's {seconds:g} s are used up. The rest stays pending.")
        finally:
            os._exit(self.status)


@contextmanager
def as_step(scope: Scope) -> Iterator[TimeBudget]:
    """Only a wrong call, key or URL leaves the block as an error."""
    from meltano_lineage.settings import Settings, SettingsByEnvironment

    budget = TimeBudget(Settings().step_seconds)
    try:
        project = scope.project()
        settings = SettingsByEnvironment(project)(scope.environment_of(project))
        budget.set(settings.step_seconds)
        yield budget
    except (UsageError, typer.Exit):
        raise
    except Exception as error:
        terminal.warn(terminal.explained(error))
    finally:
        budget.cancel()


@contextmanager
def step_view(scope: Scope, servers: Servers, budget: TimeBudget) -> Iterator[View]:
    """Where a shared store is down, the step goes on without it."""
    with ExitStack() as opened:
        try:
            view = opened.enter_context(scope.view(servers, budget.reading_deadline))
            _require_store_up(view)
        except StoreDownError as error:
            terminal.warn(f"{error.reason} This step goes on without it. {error.fix}")
            now = time.monotonic()
            deadline = now + _READING_SHARE * (budget.deadline - now)
            view = opened.enter_context(scope.view(servers, deadline, stand_in=True))
        yield view


def _require_store_up(view: View) -> None:
    """A role that may only read is no outage. Publishing refuses it later."""
    try:
        view.history.require_writable_store()
    except SetupError as error:
        if isinstance(error, StoreDownError):
            raise
