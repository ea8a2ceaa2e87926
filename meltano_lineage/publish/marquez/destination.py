"""An HTTP destination that may turn out to be Marquez."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus

import msgspec
from msgspec import Struct

from meltano_lineage.core.debug import debug
from meltano_lineage.events import Event
from meltano_lineage.events.hierarchy import ORCHESTRATOR, without_orchestrator
from meltano_lineage.publish.destination import Destination
from meltano_lineage.publish.http import HttpDestination, is_outage
from meltano_lineage.publish.marquez.column_types import SteadyTypes
from meltano_lineage.publish.marquez.tags import Tagger
from meltano_lineage.publish.transports import with_innermost
from meltano_lineage.store.marquez_notes import MarquezNotes


class _Tag(Struct):
    name: str


class _Tags(Struct):
    tags: list[_Tag]


@contextmanager
def fitted_to_marquez(
    destination: Destination, notes: MarquezNotes, deadline: float, *, replay: bool
) -> Iterator[Destination]:
    """Any other destination gets the events unchanged. Tags take the time that events leave."""
    with ExitStack() as finishing:

        def wrap(inner: Destination) -> Destination:
            if not isinstance(inner, HttpDestination):
                return inner
            fitted = _MarquezDestination(inner, notes, replay=replay)
            finishing.callback(fitted.place_tags, deadline)
            return fitted

        yield with_innermost(destination, wrap)


class _MarquezDestination:
    def __init__(self, server: HttpDestination, notes: MarquezNotes, *, replay: bool) -> None:
        self.name, self._server, self._notes = server.name, server, notes
        known = notes.tags()
        self._is_marquez = None if known is None else True
        self._types = SteadyTypes(server, notes, replay=replay)
        self._tagger = Tagger(server, notes, known or [], replay=replay)
        self._is_up = True

    def send(self, event: Event, patience: float) -> None:
        is_orchestrated = ORCHESTRATOR in event.get("run", {}).get("facets", {})
        matters = is_orchestrated or event.get("inputs") or event.get("outputs")
        self._is_up = False
        if matters and self._is_marquez is None:
            self._is_marquez = self._recognise()
        if self._is_marquez:
            event = self._types.applied(without_orchestrator(event))
        self._server.send(event, patience)
        self._is_up = True
        if self._is_marquez:
            self._tagger.note(event)
        elif matters:  # It takes events, so no outage kept it from saying what it is.
            self._is_marquez = False

    def place_tags(self, deadline: float) -> None:
        if self._is_marquez:
            self._tagger.save()
            if self._is_up:
                self._tagger.place(deadline)

    def close(self) -> None:
        self._server.close()

    def _recognise(self) -> bool | None:
        """By its list of tags. None where the server is down."""
        answer = self._server.ask("GET", "tags")
        if answer is None or is_outage(answer[0]):
            return None
        if answer[0] == HTTPStatus.OK:
            with suppress(msgspec.DecodeError):
                msgspec.json.decode(answer[1], type=_Tags)
                debug("destination is Marquez", destination=self.name)
                self._notes.save_tags([])
                return True
        return False
