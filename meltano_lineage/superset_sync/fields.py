"""Changing some fields of a Superset dataset, and nothing else of it."""

from __future__ import annotations

import json
from typing import Any

from msgspec import Struct

from meltano_lineage.core.text import dotted
from meltano_lineage.errors import SetupError
from meltano_lineage.sources.bi.api import Json
from meltano_lineage.sources.superset.client import Client

_EXTRA = "extra."
_RESET_UNLESS_SENT = ("always_filter_main_dttm", "catalog")
_NEVER_NULL = ("filterable", "groupby")  # The API refuses null, and Superset takes it for false.


class FieldChange(Struct, frozen=True, omit_defaults=True):
    field: str
    """Dotted, for a key in the JSON text of `extra`."""
    old: Any
    new: Any
    column: str | None = None

    @property
    def place(self) -> str:
        return self.field if self.column is None else f"{self.column}: {self.field}"

    def reversed(self) -> FieldChange:
        old = bool(self.old) if self.field in _NEVER_NULL else self.old
        return FieldChange(self.field, self.new, old, self.column)


def lookup(document: object, path: str) -> Any:
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def title(dataset: Json) -> str:
    return dotted(dataset.get("schema"), dataset["table_name"])


def identity(dataset: Json) -> str:
    """An id can be given out again after a deletion."""
    return str(dataset.get("uuid") or dataset["created_on"])


def read(client: Client, dataset_id: int) -> Json:
    dataset: Json = client.get(f"/dataset/{dataset_id}")["result"]
    return dataset


def value_of(holder: Json, field: str) -> Any:
    """A field of a dataset, or of one of its columns."""
    if field == "owners":
        return sorted(owner["id"] for owner in holder["owners"])
    if field.startswith(_EXTRA):
        return lookup(_extra(holder), field.removeprefix(_EXTRA))
    return holder.get(field)


def applicable(dataset: Json, changes: list[FieldChange]) -> list[FieldChange]:
    """The changes whose old value the dataset has."""
    holders = {None: dataset} | {column["column_name"]: column for column in dataset["columns"]}
    return [
        change
        for change in changes
        if change.column in holders and value_of(holders[change.column], change.field) == change.old
    ]


def write(
    client: Client, dataset: Json, changes: list[FieldChange], former: Json | None = None
) -> None:
    """`dataset` must be freshly read. An `extra` that equals `former`'s gets its text back."""
    if not changes:
        return
    # Superset deletes each column that a write leaves out.
    columns = {
        column["column_name"]: {"id": column["id"], "column_name": column["column_name"]}
        for column in dataset["columns"]
    }
    if len(columns) < len(dataset["columns"]):
        raise SetupError("Two of its columns have one name.", "Rename one in Superset.")
    body = {key: dataset[key] for key in _RESET_UNLESS_SENT if dataset.get(key)}
    for change in changes:
        if change.column is not None:
            columns[change.column][change.field] = change.new
            body["columns"] = list(columns.values())
        elif not change.field.startswith(_EXTRA):
            body[change.field] = change.new
    if in_extra := [change for change in changes if change.field.startswith(_EXTRA)]:
        extra = _extra(dataset)
        for change in in_extra:
            _put(extra, change.field.split(".")[1:], change.new)
        is_as_it_was = former is not None and _filled(_extra(former)) == _filled(extra)
        body["extra"] = former["extra"] if former and is_as_it_was else json.dumps(extra)
    client.write("PUT", f"/dataset/{dataset['id']}", body)


def _extra(dataset: Json) -> Json:
    try:
        extra = json.loads((dataset.get("extra") or "").strip() or "{}")
    except ValueError:
        extra = None
    if not isinstance(extra, dict):
        raise SetupError("Its `extra` is not a JSON object.", "Correct that in Superset.")
    return extra


def _put(document: Json, path: list[str], value: object) -> None:
    key, *rest = path
    if rest:
        inner = found if isinstance(found := document.get(key), dict) else {}
        _put(inner, rest, value)
        value = inner or None
    if value is None:
        document.pop(key, None)
    else:
        document[key] = value


def _filled(document: Json) -> Json:
    values = {key: _filled(v) if isinstance(v, dict) else v for key, v in document.items()}
    return {key: value for key, value in values.items() if value not in (None, {})}
