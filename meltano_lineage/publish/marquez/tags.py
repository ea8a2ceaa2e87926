"""Labels as Marquez's own tags, which it does not make from the `tags` facet."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.deadlines import Overdue, interrupted_at
from meltano_lineage.events import Event
from meltano_lineage.publish.http import HttpDestination, is_outage
from meltano_lineage.store.marquez_notes import DatasetTags, FieldTag, MarquezNotes

_SPARE_SECONDS = 0.25


class Tagger:
    """Places the tags of accepted events, and removes only those that it has placed.

    Jobs see different columns and labels of one dataset, so the lack of a label says nothing. But
    once a job stops giving one for a column that it still has, the label has been removed. That
    counts for all jobs, as some, such as a chart, may never send another event.
    """

    def __init__(
        self,
        server: HttpDestination,
        notes: MarquezNotes,
        known: list[DatasetTags],
        *,
        replay: bool,
    ) -> None:
        self._server, self._notes, self._replay = server, notes, replay
        self._datasets = {each.dataset: each for each in known}
        self._is_changed = False

    def note(self, accepted: Event) -> None:
        found: dict[DatasetName, set[FieldTag]] = {}
        fields: dict[DatasetName, set[str]] = {}
        for entry in (*accepted.get("inputs", ()), *accepted.get("outputs", ())):
            name, facets = DatasetName(entry["namespace"], entry["name"]), entry.get("facets", {})
            if "tags" in facets or name in self._datasets:
                columns = {field["name"] for field in facets.get("schema", {}).get("fields", ())}
                fields.setdefault(name, {""}).update(columns)
                found.setdefault(name, set()).update(_tags(facets, columns))
        job = accepted["job"]["name"]
        for name, tags in found.items():
            noted = self._datasets.setdefault(name, DatasetTags(name))
            before = noted.wanted.get(job, set())
            if tags != before:
                removed = {each for each in before - tags if each[0] in fields[name]}
                wanted = {j: of - removed for j, of in (noted.wanted | {job: tags}).items()}
                noted.wanted = {j: of for j, of in wanted.items() if of}
                self._is_changed = True
            if self._replay:
                noted.placed -= tags
            if _wanted(noted) != noted.placed:
                noted.is_due = self._is_changed = True

    def place(self, deadline: float) -> None:
        """What an outage or the deadline cuts off stays due."""
        deadline -= _SPARE_SECONDS
        if time.monotonic() > deadline:
            return
        with suppress(Overdue), interrupted_at(deadline):
            for noted in self._datasets.values():
                if noted.is_due and not self._update(noted, deadline):
                    break
        self.save()

    def save(self) -> None:
        if self._is_changed:
            self._notes.save_tags([d for d in self._datasets.values() if d.wanted or d.placed])
            self._is_changed = False

    def _update(self, noted: DatasetTags, deadline: float) -> bool:
        """Say whether to go on. A tag that is refused waits for the dataset's next event."""
        self._is_changed = True
        dataset = "namespaces", noted.dataset.namespace, "datasets", noted.dataset.name
        for field, tag in sorted(_wanted(noted) ^ noted.placed):
            if time.monotonic() > deadline:
                return False
            method = "DELETE" if (field, tag) in noted.placed else "POST"
            holder = (*dataset, "fields", field) if field else dataset
            status, _ = self._server.ask(method, *holder, "tags", tag) or (None, b"")
            if status is None or status in (401, 403) or is_outage(status):
                return False
            if status == HTTPStatus.OK or (method, status) == ("DELETE", HTTPStatus.NOT_FOUND):
                noted.placed ^= {(field, tag)}
        noted.is_due = False
        return True


def _wanted(noted: DatasetTags) -> set[FieldTag]:
    return set().union(*noted.wanted.values())


def _tags(facets: dict[str, Any], columns: set[str]) -> Iterator[FieldTag]:
    """In capitals, as Marquez writes a field's tags. It has no fields inside a column."""
    for label in facets.get("tags", {}).get("tags", ()):
        key, value, field = label["key"], label["value"], label.get("field", "")
        tag = (key if value == "true" else f"{key}={value}").upper()
        if not field or field in columns:
            yield field, tag
        elif (outer := field.partition(".")[0]) in columns and value != "false":
            yield outer, tag
