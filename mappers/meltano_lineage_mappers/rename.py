"""mapper-rename: `old: new` for columns and streams, drops, and naming conventions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache, partial
from typing import Any

from meltano_lineage.errors import SetupError
from meltano_lineage.protocol import ColumnMap, InputColumn
from meltano_lineage.singer.schemas import properties
from meltano_lineage.singer.streammaps.analysis import is_null
from meltano_lineage.singer.streammaps.lineage import removed, stream_mapping
from meltano_lineage.singer.streammaps.misses import Arriving, refuse
from meltano_lineage.singer.streammaps.model import StreamMap
from meltano_lineage.singer.streammaps.renames import (
    RenameSettings,
    conventions,
    merged_renames,
    new_column_name,
    new_stream_name,
    rename_misses,
)
from meltano_lineage.singer.streammaps.routing import matches, matching
from meltano_lineage_mappers.config import checked_settings
from meltano_lineage_mappers.messages import MessageError, StreamSchema, warn
from meltano_lineage_mappers.plans import OutputStream, StreamPlan
from meltano_lineage_mappers.schemas import renamed, with_columns
from meltano_lineage_mappers.values import Record

MAX_REMEMBERED_NAMES = 10_000

_NewName = Callable[[str], str | None]


class RenamePlanner:
    def __init__(self, config: Mapping[str, Any]) -> None:
        settings = checked_settings(config, RenameSettings)
        self._columns, self._streams = settings.columns or {}, settings.streams or {}
        self._column_cases = conventions("column_case", settings.column_case)
        self._stream_cases = conventions("stream_case", settings.stream_case)
        self._seen: set[str] = set()
        self._sources: dict[str, str] = {}
        for renames in (self._streams, *self._columns.values()):
            for old in (old for old, new in renames.items() if new == ""):
                raise SetupError(f"The new name of `{old}` is empty.", "Use null to drop it.")

    def plan(self, source: StreamSchema) -> StreamPlan:
        stream, inputs = source.stream, source.outlined_columns()
        self._seen.add(stream)
        if not (names := self.output_names(stream)):
            return StreamPlan([(removed(stream, inputs), None)])
        arriving = Arriving(stream, inputs, self._seen)
        refuse(rename_misses(self._columns, self._streams, arriving, names[0]))
        if inputs:
            self._check_names(stream, inputs)
        new_name = self._column_namer(stream)
        copy = partial(_rename, stream, new_name) if new_name else dict.copy
        columns = {
            new: ColumnMap(inputs[old], [InputColumn(old, "copied")])
            for new, old in copy({name: name for name in inputs}).items()
        }
        schema, keys = source.schema, source.key_properties or []
        bookmarks = source.bookmark_properties
        if new_name:
            for key in (key for key in keys if new_name(key) is None):
                raise SetupError(
                    f"`{key}` is a key of stream `{stream}`, so it cannot be dropped.",
                    "Keep it, or change the stream's keys in the extractor's `metadata`.",
                )
            schema = with_columns(schema, copy(properties(schema)), new_name)
            keys, bookmarks = renamed(keys, new_name), renamed(bookmarks, new_name)
        unchanged = not new_name or (bool(inputs) and all(new_name(old) == old for old in inputs))
        output = OutputStream(
            StreamSchema(names[0], schema, keys, bookmarks),
            copy=copy,
            passes_batches=unchanged and not any(map(is_null, self._renames(stream).values())),
        )
        return StreamPlan([(stream_mapping(stream, names[0], inputs, columns), output)])

    def output_names(self, stream: str) -> list[str]:
        if (name := new_stream_name(stream, self._streams, self._stream_cases)) is None:
            return []
        # Streams merge only where the config sends both to one name.
        other = self._sources.setdefault(name, stream)
        if other != stream and not all(matching(self._streams, s) for s in (stream, other)):
            raise SetupError(
                f"Streams `{other}` and `{stream}` would both be called `{name}`.",
                "Give one another name in `streams`.",
            )
        return [name]

    def senders(self, output: str) -> list[str]:
        return [old for old, new in self._streams.items() if new == output]

    def unmatched(self, streams: list[str]) -> list[str]:
        keys = {**self._columns, **self._streams, **self._column_cases, **self._stream_cases}
        return [k for k in keys if k != "*" and not any(matches(StreamMap(k), s) for s in streams)]

    def _check_names(self, stream: str, declared: Collection[str]) -> None:
        """Of several spellings for one new name, a stream is expected to have only one."""
        renames = self._columns.get(stream, {})
        found = {new for old, new in renames.items() if old in declared or new in declared}
        for old, new in renames.items():
            if old not in declared and (is_null(new) or new not in found):
                warn(f"`columns` names `{old}`, which stream `{stream}` does not declare.")

    def _renames(self, stream: str) -> dict[str, str | None]:
        return merged_renames(self._columns, stream)

    def _column_namer(self, stream: str) -> _NewName | None:
        renames, cases = self._renames(stream), matching(self._column_cases, stream)

        @lru_cache(MAX_REMEMBERED_NAMES)
        def new_name(old: str) -> str | None:
            return new_column_name(old, renames, cases)

        return new_name if renames or cases else None


def _rename(stream: str, new_name: _NewName, record: Record) -> Record:
    copied: Record = {}
    for old, value in record.items():
        if (new := new_name(old)) in copied:
            first = next(name for name in record if new_name(name) == new)
            raise MessageError(
                f"Columns `{first}` and `{old}` of stream `{stream}` would both be called `{new}`.",
                "Rename or drop one of them in `columns`.",
            )
        if new is not None:
            copied[new] = value
    return copied
