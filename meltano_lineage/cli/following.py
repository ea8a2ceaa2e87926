"""`--publish --follow`."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.publishing import destinations_of, refresh_servers, report
from meltano_lineage.cli.scope import Scope, View, report_reading
from meltano_lineage.errors import DamagedStoreError, LineageError
from meltano_lineage.project import Project
from meltano_lineage.publish import Destination, RefusedError, publish
from meltano_lineage.publish.configuration import destination_config
from meltano_lineage.settings import SettingsByEnvironment

_POLL_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0
_RETRY_SECONDS = 300.0


def follow(scope: Scope, url: str | None, present: Callable[[View], None], *, replay: bool) -> None:
    """Publish until a signal. An outage only delays; a wrong key or URL ends it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        project = scope.project().without_exports()
        while True:
            with scope.view("skip", project=project.reloaded()) as view:
                present(view)
                if not (change := _follow_until_change(view, url, replay=replay)):
                    return
            terminal.say(change)
            present, replay = partial(report_reading, routine=True), False


def _follow_until_change(view: View, url: str | None, *, replay: bool) -> str | None:
    """Say what changed, or nothing where publishing is switched off."""
    history = view.history
    with destinations_of(view, url) as destinations:
        if not destinations:
            return None
        configuration = _configuration(history.project, history.environment)
        names = ", ".join(destination.name for destination in destinations)
        terminal.say(f"Following the log, and publishing to {names}.")
        followers = [_Follower(view, destination, replay) for destination in destinations]
        trouble = ""
        while not history.is_store_replaced():
            try:
                if _configuration(history.project.reloaded(), history.environment) != configuration:
                    return "The settings have changed."
                history.refresh(servers="skip")
                for follower in followers:
                    follower.catch_up()
                refresh_servers(view)
                trouble = ""
            except DamagedStoreError:
                raise
            except LineageError as error:  # such as a meltano.yml that is being edited
                if trouble != (trouble := str(error)):
                    terminal.warn(trouble)
            time.sleep(_POLL_SECONDS)
    return f"{history.store_path} was deleted or replaced. What it lacks is published again."


def _configuration(project: Project, environment: str | None) -> object:
    """All that decides where events go, and the names and labels in them."""
    settings_of = SettingsByEnvironment(project)
    settings = []
    for name in (None, *project.environments):
        try:
            settings.append(settings_of(name))
        except LineageError:
            if name == environment:
                raise
    return settings, destination_config(project.variables(environment), project.root)


class _Follower:
    """One destination, left alone for longer after each failure."""

    def __init__(self, view: View, destination: Destination, replay: bool) -> None:
        self._view, self._destination, self._replay = view, destination, replay
        self._pause = self._resume_at = self._retry_at = 0.0

    def catch_up(self) -> None:
        if (now := time.monotonic()) < self._resume_at:
            return
        view, retry = self._view, now >= self._retry_at
        receipt = publish(
            view.history, self._destination, view.selection, replay=self._replay, retry=retry
        )
        self._replay = False
        if retry and not receipt.error:
            self._retry_at = now + _RETRY_SECONDS
        refused = isinstance(receipt.error, RefusedError)
        if receipt.events or receipt.set_aside or refused or (receipt.error and not self._pause):
            report(view, receipt, fatal=refused)
        if refused:
            raise typer.Exit(1)
        longer = min(max(2 * self._pause, _POLL_SECONDS), _LONGEST_PAUSE_SECONDS)
        self._pause = longer if receipt.error else 0.0
        self._resume_at = time.monotonic() + self._pause
