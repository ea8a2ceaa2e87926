"""What each push changed in one Superset: a JSON file a push, beside the store."""

from __future__ import annotations

import hashlib
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from meltano_lineage.core.files import replacing
from meltano_lineage.project.documents import read_json
from meltano_lineage.sources.bi.api import Json
from meltano_lineage.superset_sync.fields import FieldChange

_MAX_BYTES = 2**28


class Edit(Struct, kw_only=True, omit_defaults=True):
    """What a push does to one dataset."""

    title: str
    id: int | None = None
    """None until it is created."""
    identity: str = ""
    changes: list[FieldChange] = msgspec.field(default_factory=list)
    extra: str | None = None
    """As it was spelled before."""
    is_new: bool = False
    changed_on: str | None = None
    """A new dataset's time stamp after the push."""
    is_restored: bool = False


class Backups:
    def __init__(self, store: Path, url: str) -> None:
        server = hashlib.sha256(url.lower().encode()).hexdigest()[:12]
        self._folder = store.parent / "superset" / server
        self._files = sorted(self._folder.glob("push-" + "[0-9]" * 6 + ".json"))
        self.last = self._files[-1] if self._files else None
        number = int(self.last.stem.removeprefix("push-")) if self.last else 0
        self.next = self._folder / f"push-{number + 1:06}.json"

    def was_pushed(self, identity: str, column: Json, field: str) -> bool:
        """Whether a column's text is one of ours, and not one that somebody typed."""
        return (identity, column["column_name"], field, column.get(field)) in self._texts

    @cached_property
    def _texts(self) -> set[tuple[str, str | None, str, str]]:
        return {
            (edit.identity, change.column, change.field, change.new)
            for file in self._files
            for edit in load(file)
            for change in edit.changes
            if isinstance(change.new, str) and not edit.is_restored
        }


def load(file: Path) -> list[Edit]:
    return read_json(file, list[Edit], "Repair it, or move it away.", _MAX_BYTES)


def save(file: Path, edits: list[Edit]) -> None:
    """A push that changed nothing leaves no file, so the one before it stays the last."""
    if edits := [edit for edit in edits if edit.id is not None and (edit.changes or edit.is_new)]:
        with replacing(file) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(edits)) + b"\n")
    else:
        file.unlink(missing_ok=True)
