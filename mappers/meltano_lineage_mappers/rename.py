"""mapper-rename: `old: new` for columns and streams, drops, and naming conventions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache, partial
from typing import Any, TypeVar

import msgspec

from meltano_lineage.errors import SetupError
from meltano_lineage.protocol import ColumnMap, InputColumn
from meltano_lineage.singer.schemas import properties
from meltano_lineage.singer.streammaps.analysis import is_null
from meltano_lineage.singer.streammaps.lineage import removed, stream_mapping
from meltano_lineage.singer.streammaps.model import StreamMap
from meltano_lineage.singer.streammaps.routing import matches
from meltano_lineage_mappers.cases import CASES
from meltano_lineage_mappers.config import checked_settings
from meltano_lineage_mappers.plans import (
    MessageError,
    OutputStream,
    Plan,
    StreamSchema,
    is_metadata,
    refuse_other_case,
    warn,
)
from meltano_lineage_mappers.schemas import renamed, with_columns
from meltano_lineage_mappers.values import Record

MAX_REMEMBERED_NAMES = 10_000

_T = TypeVar("_T")
_NewName = Callable[[str], str | None]


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    columns: dict[str, dict[str, str | None]] | None = None
    streams: dict[str, str | None] | None = None
    column_case: str | dict[str, str] | None = None
    stream_case: str | dict[str, str] | None = None


class RenamePlanner:
    def __init__(self, config: Mapping[str, Any]) -> None:
        settings = checked_settings(config, _Settings)
        self._columns, self._streams = settings.columns or {}, settings.streams or {}
        self._column_cases = _cases("column_case", settings.column_case)
        self._stream_cases = _cases("stream_case", settings.stream_case)
        self._sources: dict[str, str] = {}
        for renames in (self._streams, *self._columns.values()):
            for old in (old for old, new in renames.items() if new == ""):
                raise SetupError(f"The new name of `{old}` is empty.", "Use null to drop it.")

    def plan(self, source: StreamSchema) -> Plan:
        stream, inputs = source.stream, source.outlined_columns()
        if not (names := self.output_names(stream)):
            return Plan([(removed(stream, inputs), None)])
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
        return Plan([(stream_mapping(stream, names[0], inputs, columns), output)])

    def output_names(self, stream: str) -> list[str]:
        if explicit := _matching(self._streams, stream):
            name = explicit[-1]
        else:
            cases = _matching(self._stream_cases, stream)
            name = cases[-1](stream) if cases else stream
        if name is None or is_null(name):
            return []
        # Streams merge only where the config sends both to one name.
        other = self._sources.setdefault(name, stream)
        if other != stream and not (explicit and _matching(self._streams, other)):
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
                if is_null(new):
                    kept = set(declared).difference(self._renames(stream))
                    refuse_other_case(old, kept, "`columns`")
                warn(f"`columns` names `{old}`, which stream `{stream}` does not declare.")

    def _renames(self, stream: str) -> dict[str, str | None]:
        return {old: new for each in _matching(self._columns, stream) for old, new in each.items()}

    def _column_namer(self, stream: str) -> _NewName | None:
        renames, cases = self._renames(stream), _matching(self._column_cases, stream)

        @lru_cache(MAX_REMEMBERED_NAMES)
        def new_name(old: str) -> str | None:
            if old in renames:
                return None if is_null(renames[old]) else renames[old]
            return cases[-1](old) if cases and not is_metadata(old) else old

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


def _matching(by_stream: Mapping[str, _T], stream: str) -> list[_T]:
    """The values that apply to a stream, weakest first: globs in order, then its exact name."""
    keys = [key for key in by_stream if matches(StreamMap(key), stream)]
    return [by_stream[key] for key in sorted(keys, key=lambda key: key == stream)]


def _cases(setting: str, value: str | dict[str, str] | None) -> dict[str, Callable[[str], str]]:
    by_stream = value if isinstance(value, dict) else {"*": value} if value else {}
    try:
        return {key: CASES[case.lower()] for key, case in by_stream.items()}
    except KeyError:
        raise SetupError(
            f"`{setting}` names an unknown convention.", f"Use one of {', '.join(CASES)}."
        ) from None
