"""The client's other transports and its event filters, as destinations."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from openlineage.client import event_v2
from openlineage.client.filter import Filter
from openlineage.client.serde import Serde
from openlineage.client.transport import Transport

from meltano_lineage.events import Event, write_events
from meltano_lineage.publish.destination import Destination, NoAnswerError, OutageError, longer


def as_client_event(event: Event) -> event_v2.RunEvent:
    """The client's classes around our facets, which stay dictionaries."""
    return event_v2.RunEvent(
        eventType=event_v2.RunState(event["eventType"]),
        eventTime=event["eventTime"],
        producer=event["producer"],
        run=event_v2.Run(**event["run"]),
        job=event_v2.Job(**event["job"]),
        inputs=[event_v2.InputDataset(**dataset) for dataset in event["inputs"]],
        outputs=[event_v2.OutputDataset(**dataset) for dataset in event["outputs"]],
    )


class TransportDestination:
    """An event counts once the transport has emitted it, raised nothing and drained its queue."""

    def __init__(self, name: str, transport: Transport, timeout: float) -> None:
        self.name, self._transport, self._timeout = name, transport, timeout

    def send(self, event: Event, patience: float) -> None:
        seconds = longer(self._timeout, patience)
        drain = getattr(self._transport, "wait_for_completion", None)
        try:
            self._transport.emit(as_client_event(event))
            drained = drain is None or drain(seconds)
        except Exception as error:  # Its text can hold credentials.
            kind = type(error.__cause__ or error).__name__
            raise OutageError(f"{self.name} failed with {kind}.", None) from None
        if not drained:
            raise NoAnswerError(f"{self.name} did not finish within {seconds:.0f} s.")

    def close(self) -> None:
        self._transport.close(self._timeout)


class ConsoleDestination:
    """The client's console transport only logs, at a level that nobody has switched on."""

    name = "the console"

    def send(self, event: Event, patience: float) -> None:
        write_events([event], sys.stdout.buffer)
        sys.stdout.buffer.flush()

    def close(self) -> None:
        pass


class _RewritingDestination:
    """A destination behind filters or a transformer, which may change an event or drop it."""

    def __init__(self, inner: Destination, rewrite: Callable[[Event], Event | None]) -> None:
        self.name, self.inner, self.rewrite = inner.name, inner, rewrite

    def send(self, event: Event, patience: float) -> None:
        if rewritten := self.rewrite(event):
            self.inner.send(rewritten, patience)

    def close(self) -> None:
        self.inner.close()


def with_innermost(outer: Destination, wrap: Callable[[Destination], Destination]) -> Destination:
    """Wrap the destination that gets the events after any filters and transformers."""
    if isinstance(outer, _RewritingDestination):
        return _RewritingDestination(with_innermost(outer.inner, wrap), outer.rewrite)
    return wrap(outer)


def filtered(inner: Destination, filters: Sequence[Filter]) -> Destination:
    def rewrite(event: Event) -> Event | None:
        theirs = as_client_event(event)
        if not isinstance(theirs, event_v2.RunEvent):
            return event
        return event if all(each.filter_event(theirs) for each in filters) else None

    return _RewritingDestination(inner, rewrite) if filters else inner


def transformed(inner: Destination, transform: Callable[[event_v2.RunEvent], Any]) -> Destination:
    def rewrite(event: Event) -> Event | None:
        # Through Serde, which copies: our events share their dictionaries.
        changed = transform(as_client_event(Serde.to_dict(event)))
        return changed and Serde.to_dict(changed)

    return _RewritingDestination(inner, rewrite)
