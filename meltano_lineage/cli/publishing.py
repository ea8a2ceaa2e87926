"""`--publish`, once or following the log."""

from __future__ import annotations

import signal
import time
from contextlib import AbstractContextManager, suppress

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import View
from meltano_lineage.core.text import counted
from meltano_lineage.errors import LineageError
from meltano_lineage.publish import Destination, Receipt, RefusedError, open_destinations, publish

_POLL_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0
_MANY_RUNS = 20
_LISTED_REFUSALS = 10
_SWITCHED_OFF = "OpenLineage is switched off, so nothing was published."


def publish_once(view: View, url: str | None, *, replay: bool, tolerant: bool) -> None:
    failed = False
    with _destinations(view, url) as destinations:
        if not destinations:
            terminal.say(_SWITCHED_OFF)
        receipts = [_publish(view, destination, replay=replay) for destination in destinations]
        if destinations and _refresh_servers(view):  # only now, so that they hold nothing back
            for index, earlier in enumerate(receipts):
                if earlier.error is None:
                    receipts[index] = receipt = _publish(view, destinations[index], replay=False)
                    receipt.events += earlier.events
                    receipt.set_aside[:0] = earlier.set_aside
    for receipt in receipts:
        fatal = isinstance(receipt.error, RefusedError) or not tolerant
        failed |= _report(receipt, fatal=fatal) and fatal
    if failed:
        raise typer.Exit(1)


def _refresh_servers(view: View) -> bool:
    """Say whether that gave anything new."""
    reading = view.history.refresh_servers()
    for warning in reading.warnings:
        terminal.warn(str(warning))
    return reading.changed


def _publish(view: View, destination: Destination, *, replay: bool) -> Receipt:
    with terminal.progress("Publishing", _MANY_RUNS) as progress:
        return publish(view.history, destination, view.selection, replay=replay, progress=progress)


def follow(view: View, url: str | None, *, replay: bool) -> None:
    """Publish until a signal. An outage only delays; a wrong key or URL ends it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _destinations(view, url) as destinations, suppress(KeyboardInterrupt):
        if not destinations:
            terminal.say(_SWITCHED_OFF)
            return
        terminal.say(
            f"Following the log, and publishing to {', '.join(d.name for d in destinations)}."
        )
        followers = [_Follower(view, destination, replay) for destination in destinations]
        trouble = ""
        while True:
            try:
                view.history.refresh(servers="skip")
                for follower in followers:
                    follower.catch_up()
                _refresh_servers(view)
                trouble = ""
            except LineageError as error:  # such as a meltano.yml that is being edited
                if trouble != (trouble := str(error)):
                    terminal.warn(trouble)
            time.sleep(_POLL_SECONDS)


class _Follower:
    """One destination, left alone for longer after each failure."""

    def __init__(self, view: View, destination: Destination, replay: bool) -> None:
        self._view, self._destination, self._replay = view, destination, replay
        self._pause = self._resume_at = 0.0

    def catch_up(self) -> None:
        if time.monotonic() < self._resume_at:
            return
        view = self._view
        receipt = publish(view.history, self._destination, view.selection, replay=self._replay)
        self._replay = False
        refused = isinstance(receipt.error, RefusedError)
        if receipt.events or receipt.set_aside or refused or (receipt.error and not self._pause):
            _report(receipt, fatal=refused)
        if refused:
            raise typer.Exit(1)
        longer = min(max(2 * self._pause, _POLL_SECONDS), _LONGEST_PAUSE_SECONDS)
        self._pause = longer if receipt.error else 0.0
        self._resume_at = time.monotonic() + self._pause


def _destinations(view: View, url: str | None) -> AbstractContextManager[list[Destination]]:
    history = view.history
    history.require_writable_store()
    variables = history.project.variables(history.environment)
    return open_destinations(history.settings, variables, history.project.root, url)


def _report(receipt: Receipt, *, fatal: bool) -> bool:
    """Report in one line if nothing was refused. Say whether anything is undelivered."""
    complain = terminal.fail if fatal else terminal.warn
    done = f"Published {counted(receipt.events, 'event')}"
    if not receipt.error or receipt.destination not in receipt.error.reason:
        done += f" to {receipt.destination}"
    for refusal in receipt.set_aside[:_LISTED_REFUSALS]:
        terminal.warn(f"Set aside {refusal.event}: {refusal.reason}")
    if receipt.set_aside:
        done += f" and set {len(receipt.set_aside):,} aside, which --replay sends again"
    if receipt.error:
        pending = f"{counted(receipt.runs_pending, 'run')} still pending"
        complain(f"{receipt.error.reason} {done}; {pending}. {receipt.error.fix}")
    elif receipt.set_aside:
        complain(f"{done}.")
    else:
        terminal.say(f"{done}." if receipt.events else f"Nothing new for {receipt.destination}.")
    return bool(receipt.error or receipt.set_aside)
