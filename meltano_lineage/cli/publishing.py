"""`--publish`."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import View
from meltano_lineage.cli.step import TimeBudget
from meltano_lineage.core.deadlines import Overdue, interrupted_at
from meltano_lineage.core.text import counted
from meltano_lineage.errors import BusyError, SetupError
from meltano_lineage.publish import Destination, Receipt, RefusedError, open_destinations, publish
from meltano_lineage.publish.destination import OutOfTimeError

_MANY_RUNS = 20
_LISTED_REFUSALS = 10


def publish_once(view: View, url: str | None, budget: TimeBudget | None, *, replay: bool) -> None:
    with destinations_of(view, url) as destinations:
        rounds = _Rounds(view, budget)
        try:
            rounds.deliver_all(destinations, replay=replay)
        except BusyError as error:
            if not budget:
                raise
            terminal.warn(f"{error.reason} What it does not deliver stays pending.")
        finally:
            failed = rounds.report()
            if budget and failed:  # A wrong key outranks a fault that would be tolerated.
                raise typer.Exit(1)
    if failed:
        raise typer.Exit(1)


class _Rounds:
    """Each destination gets an equal share of the time, so that a hung one starves no other."""

    def __init__(self, view: View, budget: TimeBudget | None) -> None:
        self._view, self._budget = view, budget
        self._deadline = budget.deadline if budget else math.inf
        self._receipts: dict[Destination, Receipt] = {}

    def deliver_all(self, destinations: list[Destination], *, replay: bool) -> None:
        self._deliver(destinations, replay=replay, retry=True)
        for destination in destinations:  # with the time that the others have left
            stop = self._receipts[destination].error
            if isinstance(stop, OutOfTimeError) and time.monotonic() + stop.needed < self._deadline:
                self._deliver([destination])
        if destinations and refresh_servers(self._view, self._deadline):  # last: it may be slow
            self._deliver([each for each in destinations if not self._receipts[each].error])

    def report(self) -> bool:
        """Say whether the call has failed."""
        failed = False
        for receipt in self._receipts.values():
            fatal = isinstance(receipt.error, RefusedError) or not self._budget
            failed |= report(self._view, receipt, fatal=fatal) and fatal
        return failed

    def _deliver(
        self, destinations: list[Destination], *, replay: bool = False, retry: bool = False
    ) -> None:
        for position, destination in enumerate(destinations):
            now = time.monotonic()
            with terminal.progress("Publishing", _MANY_RUNS) as progress:
                receipt = publish(
                    self._view.history,
                    destination,
                    self._view.selection,
                    replay=replay,
                    retry=retry,
                    deadline=now + (self._deadline - now) / (len(destinations) - position),
                    progress=progress,
                )
            if earlier := self._receipts.get(destination):
                receipt.events += earlier.events
                receipt.set_aside[:0] = earlier.set_aside
            self._receipts[destination] = receipt
            if self._budget and isinstance(receipt.error, RefusedError):
                self._budget.status = 1


def refresh_servers(view: View, deadline: float = math.inf) -> bool:
    """Say whether there is something new, and time to send it. Each gets a share of the time."""
    servers, changed = view.history.servers(), False
    for position, name in enumerate(servers):
        now = time.monotonic()
        try:
            with interrupted_at(now + (deadline - now) / (len(servers) - position)):
                reading = view.history.refresh_servers(name)
        except Overdue:
            terminal.warn(f"There was no time to read {name}. `meltano invoke lineage` does that.")
            continue
        for warning in reading.warnings:
            terminal.warn(str(warning))
        changed |= reading.changed
    return changed and time.monotonic() < deadline


@contextmanager
def destinations_of(view: View, url: str | None) -> Iterator[list[Destination]]:
    """A wrong address ends the call with an error, also where other errors are tolerated."""
    history = view.history
    history.require_writable_store()
    variables = history.project.variables(history.environment)
    with ExitStack() as opened:
        try:
            destinations = opened.enter_context(
                open_destinations(history.settings, variables, history.project.root, url)
            )
        except SetupError as error:
            terminal.fail(str(error))
            raise typer.Exit(1) from None
        if not destinations:
            terminal.say("OpenLineage is switched off, so nothing was published.")
        yield destinations


def report(view: View, receipt: Receipt, *, fatal: bool) -> bool:
    """Report in one line if nothing was refused. Say whether this call left anything behind."""
    complain = terminal.fail if fatal else terminal.warn
    done = f"Published {counted(receipt.events, 'event')}"
    if not receipt.error or receipt.destination not in receipt.error.reason:
        done += f" to {receipt.destination}"
    for refusal in receipt.set_aside[:_LISTED_REFUSALS]:
        terminal.warn(f"Set aside {refusal.event}: {refusal.reason}")
    if receipt.set_aside:
        done += f" and set {len(receipt.set_aside):,} aside, which later calls try again"
    if receipt.error:
        pending = f"{counted(receipt.runs_pending, 'run')} still pending"
        complain(f"{receipt.error.reason} {done}; {pending}. {receipt.error.fix}")
    elif receipt.set_aside:
        complain(f"{done}.")
    else:
        said = f"{done}." if receipt.events else f"Nothing new for {receipt.destination}."
        set_aside = view.history.set_aside(view.selection)
        if count := sum(each.destination == receipt.destination for each in set_aside):
            terminal.warn(f"{said} {counted(count, 'event')} still set aside: see `check`.")
        else:
            terminal.say(said)
    return bool(receipt.error or receipt.set_aside)
