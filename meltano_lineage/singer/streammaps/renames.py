"""mapper-rename's config: the names that it gives, and what its drops and removals miss."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import msgspec

from meltano_lineage.errors import SetupError
from meltano_lineage.singer.cases import CASES
from meltano_lineage.singer.schemas import is_metadata
from meltano_lineage.singer.streammaps.analysis import is_null
from meltano_lineage.singer.streammaps.misses import (
    Arriving,
    Misses,
    Passage,
    hidden_entries,
    missed_columns,
    missed_streams,
)
from meltano_lineage.singer.streammaps.model import Expression, Read, StreamMap, StreamMapError
from meltano_lineage.singer.streammaps.routing import matches, matching
from meltano_lineage.singer.streammaps.spelling import is_slip

Renames = Mapping[str, str | None]
Convention = Callable[[str], str]

_COLUMNS, _STREAMS = "In `columns`,", "In `streams`,"


class RenameSettings(msgspec.Struct, forbid_unknown_fields=True):
    columns: dict[str, dict[str, str | None]] | None = None
    streams: dict[str, str | None] | None = None
    column_case: str | dict[str, str] | None = None
    stream_case: str | dict[str, str] | None = None


def merged_renames(columns: Mapping[str, Renames], stream: str) -> dict[str, str | None]:
    return {old: new for each in matching(columns, stream) for old, new in each.items()}


def conventions(setting: str, value: str | dict[str, str] | None) -> dict[str, Convention]:
    by_stream = value if isinstance(value, dict) else {"*": value} if value else {}
    try:
        return {key: CASES[case.lower()] for key, case in by_stream.items()}
    except KeyError:
        raise SetupError(
            f"`{setting}` names an unknown convention.", f"Use one of {', '.join(CASES)}."
        ) from None


def new_stream_name(stream: str, streams: Renames, cases: Mapping[str, Convention]) -> str | None:
    cased = [case(stream) for case in matching(cases, stream)]
    name = [stream, *cased, *matching(streams, stream)][-1]
    return None if is_null(name) else name


def new_column_name(old: str, renames: Renames, cases: Sequence[Convention]) -> str | None:
    if old in renames:
        return None if is_null(renames[old]) else renames[old]
    return cases[-1](old) if cases and not is_metadata(old) else old


def rename_misses(
    columns: Mapping[str, Renames], streams: Renames, stream: Arriving, output: str
) -> Misses:
    """The misses for a stream that passes as `output`."""
    merged = merged_renames(columns, stream.name)
    passage = Passage(stream, output, _entry("", merged))
    own = columns.get(stream.name, {})
    entries = [_entry(key, renames) for key, renames in columns.items()]
    for entry in (entry for entry in entries if matches(entry, stream.name)):
        yield from missed_columns(entry, passage, _COLUMNS)
        yield from _under_new_name(entry, merged, own, stream)
    yield from missed_streams(entries, passage, _COLUMNS)

    listed = [StreamMap(key, removes=is_null(new)) for key, new in streams.items()]
    yield from missed_streams(listed, passage, _STREAMS)
    if winners := matching({entry.key: entry for entry in listed}, stream.name):
        yield from hidden_entries(listed, replace(passage, entry=winners[-1]), _STREAMS)


def _entry(key: str, renames: Renames) -> StreamMap:
    copies = {old: Expression(old, [Read(old, "copied")]) for old in renames}
    return StreamMap(
        key, columns={o: None if is_null(n) else copies[o] for o, n in renames.items()}
    )


def _under_new_name(entry: StreamMap, merged: Renames, own: Renames, stream: Arriving) -> Misses:
    """Within one entry, `{email: null, email_v2: email}` replaces a column."""
    for name in entry.dropped:
        if name in stream.columns or name in stream.other_columns or not is_null(merged[name]):
            continue
        for old, new in merged.items():
            is_renamed = old in stream.columns and old not in entry.columns and new != old
            if is_renamed and new and is_slip(name, new) and not (name in own and old in own):
                yield StreamMapError(
                    f"{_COLUMNS} `{entry.key}` drops `{name}`, which is only the new name of "
                    f"`{old}` in stream `{stream.name}`.",
                    f"Write `{old}: null`. If it is meant to pass, repeat `{name}: null` beside "
                    "its rename.",
                )
