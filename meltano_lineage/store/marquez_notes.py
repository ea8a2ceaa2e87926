"""What one Marquez holds that later events must agree with."""

from __future__ import annotations

import hashlib

import msgspec
from msgspec import Struct, field

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.store.database import Database

ColumnTypes = dict[str, tuple[str, str]]
"""By column: the type that Marquez has, and the last one that an event gave."""
FieldTag = tuple[str, str]
"""A field's name, which is empty for the whole dataset, and a tag."""


class DatasetTags(Struct, omit_defaults=True):
    dataset: DatasetName
    wanted: dict[str, set[FieldTag]] = field(default_factory=dict)
    """By job, as of its last event."""
    placed: set[FieldTag] = field(default_factory=set)
    is_due: bool = False
    """Marquez has yet to be asked for the difference."""


class MarquezNotes:
    def __init__(self, database: Database, destination: str) -> None:
        self._database, self._destination = database, destination

    def tags(self) -> list[DatasetTags] | None:
        """None until the destination has been found to be Marquez."""
        return self._database.document(self._key("tags"), list[DatasetTags])

    def save_tags(self, tags: list[DatasetTags]) -> None:
        self._database.save_document(self._key("tags"), tags)

    def types(self, dataset: DatasetName) -> ColumnTypes:
        return self._database.document(self._key("types", dataset), ColumnTypes) or {}

    def save_types(self, dataset: DatasetName, types: ColumnTypes) -> None:
        self._database.save_document(self._key("types", dataset), types)

    def _key(self, kind: str, dataset: DatasetName | None = None) -> str:
        digest = hashlib.sha256(msgspec.json.encode((self._destination, dataset))).hexdigest()
        return f"marquez {kind} {digest[:32]}"


def add_column_types(local: Database, shared: Database) -> None:
    """Those that only `local` has sent. The shared store may know other columns of the dataset."""
    for key, body in local.rows("SELECT key, body FROM documents WHERE key LIKE 'marquez types %'"):
        known = shared.document(key, ColumnTypes) or {}
        if (types := local.decode(body, ColumnTypes) | known) != known:
            shared.save_document(key, types)
