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
from meltano_lineage.publish.marquez.repeats import without_repeats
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
        self._starts: dict[str, Event] = {}
        """By run id: those just accepted. Each serves one try, so an end that failed goes whole."""

    def send(self, event: Event, patience: float) -> None:
        prepared = self.prepare(event)
        self.post(prepared, patience)
        self.note_accepted(prepared)

    def takes_several(self) -> bool:
        return bool(self._is_marquez)

    def prepare(self, event: Event) -> Event:
        self._is_up = False
        if self._is_marquez is None and _may_need_fitting(event):
            self._is_marquez = self._recognise()
        return self._types.applied(without_orchestrator(event)) if self._is_marquez else event

    def post(self, prepared: Event, patience: float) -> None:
        start = self._starts.pop(prepared["run"]["runId"], None)
        self._server.send(without_repeats(prepared, start) if start else prepared, patience)

    def note_accepted(self, prepared: Event) -> None:
        self._is_up = True
        if self._is_marquez:
            self._tagger.note(prepared)
            if prepared["eventType"] == "START":
                self._starts[prepared["run"]["runId"]] = prepared
        elif _may_need_fitting(prepared):  # It takes events, so no outage hid what it is.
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


def _may_need_fitting(event: Event) -> bool:
    is_orchestrated = ORCHESTRATOR in event.get("run", {}).get("facets", {})
    return bool(is_orchestrated or event.get("inputs") or event.get("outputs"))
