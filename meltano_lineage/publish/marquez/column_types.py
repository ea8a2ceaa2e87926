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
from meltano_lineage.publish.http import HttpDestination, is_outage
from meltano_lineage.store.marquez_notes import ColumnTypes, MarquezNotes

_Json = dict[str, Any]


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
        is_sure = self._learn(name, types, columns) if is_doubted or is_new else True
        steady = [_steady(field, types) for field in fields]
        if is_sure and types != noted:
            self._notes.save_types(name, types)
        return entry | {"facets": entry["facets"] | {"schema": schema | {"fields": steady}}}

    def _learn(self, name: DatasetName, types: ColumnTypes, columns: set[str]) -> bool:
        """Add the types that Marquez has, perhaps from another tool. Say whether it answered.

        A dataset shows only its last schema, so other columns are looked for in its versions.
        """
        path = "namespaces", name.namespace, "datasets", name.name
        status, body = self._server.ask("GET", *path) or (None, b"")
        if status is None or is_outage(status):
            return False
        self._asked.add(name)
        if status != HTTPStatus.OK:
            return True
        with suppress(msgspec.DecodeError):
            for field in msgspec.json.decode(body, type=_Dataset).fields:
                if field.type:
                    types[field.name] = field.type, types.get(field.name, ("", UNTYPED))[1]
        if columns <= types.keys():
            return True
        status, body = self._server.ask("GET", *path, "versions") or (None, b"")
        with suppress(msgspec.DecodeError):
            for version in msgspec.json.decode(body, type=_Versions).versions:
                for field in version.fields:
                    if field.type:
                        types.setdefault(field.name, (field.type, UNTYPED))
        return status is not None and not is_outage(status)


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
