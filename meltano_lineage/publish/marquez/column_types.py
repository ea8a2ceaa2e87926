"""Gives each column the one type that Marquez has for it.

Marquez knows a field by its name and type, and never forgets one. With a second type the column is
two fields, and `/column-lineage` answers 500 for it. A field without a type is added anew by every
event, and a column that is left out of the schema loses its edges.
"""

from __future__ import annotations

from contextlib import suppress
from http import HTTPStatus
from typing import Any

import msgspec
from msgspec import Struct

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.events import Event
from meltano_lineage.publish.destination import OutageError, ServerFaultError
from meltano_lineage.publish.http import HttpDestination, is_outage
from meltano_lineage.store.marquez_notes import ColumnTypes, MarquezNotes

_Json = dict[str, Any]
_PATIENCE = 4
"""Times the timeout: a dataset with a long history is slow to look up."""


class _Field(Struct):
    name: str
    type: str | None = None


class _Dataset(Struct):
    fields: list[_Field]


class _Versions(Struct):
    versions: list[_Dataset]


class SteadyTypes:
    def __init__(self, server: HttpDestination, notes: MarquezNotes, *, replay: bool) -> None:
        self._server, self._notes, self._replay = server, notes, replay
        self._asked: set[DatasetName] = set()

    def applied(self, event: Event) -> Event:
        """A copy, since events share their dictionaries."""
        sides = (side for side in ("inputs", "outputs") if event.get(side))
        return event | {side: list(map(self._entry, event[side])) for side in sides}

    def _entry(self, entry: _Json) -> _Json:
        schema = entry.get("facets", {}).get("schema", {})
        if not (fields := schema.get("fields")):
            return entry
        name = DatasetName(entry["namespace"], entry["name"])
        noted = self._notes.types(name)
        types = dict(noted)
        is_doubted = self._replay and name not in self._asked
        columns = {field["name"] for field in fields}
        is_new = not columns <= types.keys()
        if is_doubted or is_new:
            self._learn(name, types, columns)
        steady = [_steady(field, types) for field in fields]
        if types != noted:
            self._notes.save_types(name, types)
        return entry | {"facets": entry["facets"] | {"schema": schema | {"fields": steady}}}

    def _learn(self, name: DatasetName, types: ColumnTypes, columns: set[str]) -> None:
        """Add the types that Marquez has, perhaps from another tool.

        A dataset shows only its last schema, so other columns are looked for in its versions.
        """
        if body := self._look_up(name):
            with suppress(msgspec.DecodeError):
                for field in msgspec.json.decode(body, type=_Dataset).fields:
                    if field.type:
                        types[field.name] = field.type, types.get(field.name, ("", UNTYPED))[1]
        if body and not columns <= types.keys():
            with suppress(msgspec.DecodeError):
                found = msgspec.json.decode(self._look_up(name, "versions"), type=_Versions)
                for field in (field for version in found.versions for field in version.fields):
                    if field.type:
                        types.setdefault(field.name, (field.type, UNTYPED))
        self._asked.add(name)

    def _look_up(self, name: DatasetName, *more: str) -> bytes:
        """Empty if Marquez has none. Without an answer the event waits: a guess would stay."""
        path = "namespaces", name.namespace, "datasets", name.name, *more
        status, body = self._server.ask("GET", *path, patience=_PATIENCE) or (None, b"")
        answer = f"answered {status}" if status else "gave no answer"
        reason = f"{self._server.name} {answer} when asked for the column types of {name.name}."
        if status == HTTPStatus.INTERNAL_SERVER_ERROR:
            raise ServerFaultError(reason)
        if status is None or is_outage(status):
            raise OutageError(reason)
        return body if status == HTTPStatus.OK else b""


def _steady(field: _Json, types: ColumnTypes) -> _Json:
    """Where the column is known to be of another type, its description says so."""
    given = field.get("type") or UNTYPED
    first, last = types.get(field["name"], (given, given))
    last = last if given == UNTYPED else given
    types[field["name"]] = first, last
    if last in (first, UNTYPED):
        return field | {"type": first}
    description = f"{field.get('description') or ''} (Last seen as {last}.)".lstrip()
    return field | {"type": first, "description": description}
