"""Drops, masks, filters and removals that plainly miss a value, which then passes.

The mappers raise the first miss of a stream at its SCHEMA, and `check` lists all of a catalog's.
A stream or column that the config names in its own right is meant to pass. No miss quotes an
expression.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.flattening import SEPARATOR, flat_name, leaves
from meltano_lineage.singer.schemas import json_types, properties
from meltano_lineage.singer.streammaps.lineage import Properties
from meltano_lineage.singer.streammaps.model import (
    Expression,
    Flattening,
    StreamMap,
    StreamMapError,
    StreamMaps,
)
from meltano_lineage.singer.streammaps.routing import is_glob, matches, routes
from meltano_lineage.singer.streammaps.spelling import SHORTEST_COLUMN_WORD, is_slip, is_stream_slip

Misses = Iterator[StreamMapError]

STREAM_MAP = "The stream map"
_CUT = re.compile(r"\[[^'\"]|\.(r?split|r?partition|replace)\(")
_COMPARISON = re.compile(r"[=!]=|[<>]|\b(in|is|not)\b")


@dataclass(frozen=True)
class Arriving:
    """A stream as it reaches a map."""

    name: str
    columns: Properties
    other_streams: Container[str] = ()
    other_columns: Container[str] = ()
    """Streams and columns that are known to exist, so that their names are no slips."""


@dataclass(frozen=True)
class Passage:
    """One output of a stream, and the entry that makes it."""

    stream: Arriving
    output: str
    entry: StreamMap
    flattening: Flattening | None = None
    """Only where a drop reaches flattened names."""

    def passes(self, column: str) -> bool:
        """Whether a column would pass without the entry saying so."""
        return column not in self.entry.columns and not self.entry.drops_others

    def flattened(self) -> dict[str, bool]:
        """Each flattened name, also of an object that is opened, and whether it `passes`."""
        found: dict[str, bool] = {}
        if flat := self.flattening:
            for path, _ in leaves({"properties": self.stream.columns}, flat.max_depth):
                passes = self.passes(path[0])
                for end in range(2, len(path) + 1):
                    name = flat_name(path[:end], flat.separator, flat.max_key_length)
                    found[name] = passes = passes and self.passes(name)
        return found

    def unnamed(self) -> list[str]:
        """The declared columns that pass without the entry saying so."""
        inner = (name for name, passes in self.flattened().items() if passes)
        return [*filter(self.passes, self.stream.columns), *inner]


def misses(maps: StreamMaps, stream: Arriving, *, drops_flattened: bool) -> Misses:
    """`drops_flattened` is true of mapper-lineage, and not of the Singer SDK."""
    flattening = maps.flattening if drops_flattened else None
    entries = [entry for entry in maps.entries if entry.source is None]
    for output, applied in routes(maps, stream.name):
        if output is None:
            continue
        passage = Passage(stream, output, applied or StreamMap(""), flattening)
        yield from _misspelt_options(passage)
        yield from missed_columns(passage.entry, passage, STREAM_MAP)
        if passage.entry.source is None:
            yield from hidden_entries(entries, passage, STREAM_MAP)
            yield from missed_streams(entries, passage, STREAM_MAP)
        else:
            yield from _uncovered_copy(entries, passage)
        if applied is None:
            yield from _misspelt_else(entries, stream.name)


def refuse(found: Iterable[StreamMapError]) -> None:
    for miss in found:
        raise miss


def hidden_entries(entries: Iterable[StreamMap], passage: Passage, title: str) -> Misses:
    """Entries that match the stream, and give way to the one that applies."""
    winner, stream = passage.entry, passage.stream.name
    for entry in entries:
        if entry.key == winner.key or not matches(entry, stream):
            continue
        if is_glob(entry) and (winner.key == stream or matches(entry, winner.key)):
            effect = None if entry.removes else _effect(entry, passage)  # An exception to a glob.
        else:
            effect = _effect(entry, passage) or _overruled(entry, passage)
        if effect:
            yield StreamMapError(
                f"{title} `{entry.key}` {effect}, but can never apply to stream `{stream}`: "
                f"`{winner.key}` comes later and matches too, and only the last match counts.",
                f"Put the narrower of the two last, and repeat in it what `{stream}` needs of the "
                "other. To pass a column there, write `name: name`.",
            )


def missed_streams(entries: Collection[StreamMap], passage: Passage, title: str) -> Misses:
    """Entries that name the stream by its new name, or by a slip."""
    stream = passage.stream.name
    is_named = any(entry.key == stream for entry in entries)
    if is_named and passage.output == stream:
        return
    for entry in entries:
        if matches(entry, stream) or entry.key in passage.stream.other_streams:
            continue
        # Beside `orders_v2: {__alias__: orders}`, `orders: null` removes the stream it replaces.
        if matches(entry, passage.output) and not (entry.removes and is_named):
            fault = f"`{passage.output}` is only the new name of stream `{stream}`"
            fix = f"Write it under `{stream}`, the name that arrives."
        elif not is_named and is_stream_slip(entry.key, stream, is_glob=is_glob(entry)):
            fault = f"does not match stream `{stream}`"
            fix = (
                f"Write it as `{stream}`. If that is another stream, which is meant to pass, "
                "give it an entry of its own."
            )
        else:
            continue
        if effect := _effect(entry, passage):
            yield StreamMapError(f"{title} `{entry.key}` {effect}, but {fault}.", fix)


def missed_columns(entry: StreamMap, passage: Passage, title: str) -> Misses:
    """Drops and masks that name no column, while the one that they mean passes."""
    stream, flattened = passage.stream, passage.flattened()
    known = (stream.columns, stream.other_columns, flattened)
    absent = [name for name in _withheld(entry) if not any(name in names for names in known)]
    unnamed = passage.unnamed() if absent else []
    for name in absent:
        subject = f"{title} `{entry.key}` {_verb(entry, name)} `{name}`"
        # A glob is expected to name columns that a stream lacks, and an expression to add one.
        shortest = None if is_glob(entry) else SHORTEST_COLUMN_WORD
        plural = not is_glob(entry) and entry.columns[name] is None
        if meant := next((c for c in unnamed if is_slip(name, c, shortest, plural=plural)), None):
            yield StreamMapError(
                f"{subject}, but the column of stream `{stream.name}` is spelt `{meant}`.",
                f"Use that spelling. If that column is meant to pass, add `{meant}: {meant}`.",
            )
        elif top := _holder(name, entry.columns[name], passage):
            yield StreamMapError(
                f"{subject}, which does not reach inside `{top}` of stream `{stream.name}`.",
                f"Drop or rebuild `{top}`, or have mapper-lineage flatten it and drop the "
                "flattened name.",
            )


def outdented_drops(maps: StreamMaps, stream: Arriving, all_streams: Container[str]) -> Misses:
    """Removals that name a column and no stream, which takes a whole catalog to know."""
    output, applied = routes(maps, stream.name)[0]
    passage = Passage(stream, stream.name, applied or StreamMap(""))
    for key in (e.key for e in maps.entries if e.removes and e.key not in all_streams):
        if output is not None and key in stream.columns and passage.passes(key):
            yield StreamMapError(
                f"{STREAM_MAP} `{key}` removes no stream, and column `{key}` of stream "
                f"`{stream.name}` passes.",
                f"Indent it under `{stream.name}`.",
            )


def _withheld(entry: StreamMap) -> list[str]:
    return [name for name, written in entry.columns.items() if not written or _hides(written)]


def _hides(expression: Expression) -> bool:
    """A hash, a constant, a fake or a part of a value, and not a change of its case or type."""
    kinds = {read.kind for read in expression.reads} - {"condition"}
    return kinds <= {"masked"} or "masked" in kinds or bool(_CUT.search(expression.text))


def _verb(entry: StreamMap, column: str) -> str:
    return "masks" if entry.columns[column] else "drops"


def _effect(entry: StreamMap, passage: Passage) -> str | None:
    """What an entry that does not apply would have withheld, of all that passes."""
    if entry.removes:
        return "removes a stream"
    unnamed, declared = passage.unnamed(), passage.stream.columns
    for name in _withheld(entry):
        if name in declared or not (declared or entry.columns[name]):
            is_missed = passage.passes(name)
        else:
            is_missed = any(is_slip(name, column) for column in unnamed)
        if is_missed:
            return f"{_verb(entry, name)} `{name}`"
    if entry.filter and not passage.entry.filter:
        tested = {read.column for read in entry.filter.reads if read.column}
        if not declared or tested <= declared.keys():
            return "filters rows"
    is_wider = not declared or not entry.columns.keys() >= set(unnamed)
    if entry.drops_others and not passage.entry.drops_others and is_wider:
        return "drops the columns that it does not list"
    return None


def _overruled(entry: StreamMap, passage: Passage) -> str | None:
    """A wider entry makes no exception to a narrower one: it must withhold as much."""
    winner = passage.entry
    also = _withheld(winner)
    for name in _withheld(entry):
        is_there = name in passage.stream.columns or not (is_glob(entry) or entry.columns[name])
        if is_there and name not in also and (name in winner.columns or not winner.drops_others):
            return f"{_verb(entry, name)} `{name}`"
    if entry.filter and not is_glob(entry):
        tested = winner.filter.reads if winner.filter else None
        if tested is None or not set(entry.filter.reads) <= set(tested):
            return "filters rows"
    return None


def _uncovered_copy(entries: Iterable[StreamMap], passage: Passage) -> Misses:
    """A copy reads the unmapped input, though a glob seems to cover both."""
    for entry in entries:
        covers = matches(entry, passage.output) and matches(entry, passage.stream.name)
        if covers and (effect := _effect(StreamMap(entry.key, columns=entry.columns), passage)):
            yield StreamMapError(
                f"{STREAM_MAP} `{entry.key}` {effect}, but not in the copy `{passage.entry.key}`, "
                f"which reads stream `{passage.stream.name}` as it arrives.",
                "Repeat it in the copy. To pass a column there, write `name: name`.",
            )


def _misspelt_options(passage: Passage) -> Misses:
    entry = passage.entry
    for name, expression in entry.columns.items():
        option, word = "filter" if expression else "else", name.strip("_ ")
        if name in passage.stream.columns or not is_slip(word, option, len(option)):
            continue
        is_column = expression and word == name and not _COMPARISON.search(expression.text)
        if not is_column and (expression or not entry.drops_others):
            yield StreamMapError(
                f"`{name}` in the stream map `{entry.key}` is taken for a column.",
                f"Write the option as `__{option}__`.",
            )


def _misspelt_else(entries: Iterable[StreamMap], stream: str) -> Misses:
    for entry in entries:
        if entry.removes and is_slip(entry.key.strip("_ "), "else"):
            yield StreamMapError(
                f"`{entry.key}` in `stream_maps` is taken for a stream, so `{stream}` passes.",
                "Write the option as `__else__`.",
            )


def _holder(name: str, expression: Expression | None, passage: Passage) -> str | None:
    """The column inside which a path, such as `address.street`, passes."""
    flat, columns = passage.flattening, passage.stream.columns
    others = set(passage.entry.dropped) - {name}
    is_new_column = expression and expression.reads
    for separator in (".", "/") if is_new_column else (".", "/", SEPARATOR):
        first, *inside = name.replace("[]", "").replace("[*]", "").split(separator)
        for top in (c for c in columns if inside and passage.passes(c) and is_slip(first, c)):
            paths = ([top, *inside[:depth]] for depth in range(1, len(inside) + 1))
            if flat and others.intersection(map(flat.separator.join, paths)):
                continue
            if _holds(columns[top], inside):
                return top
    return None


def _holds(schema: JsonSchema, path: list[str]) -> bool:
    """An object that declares no properties may hold any."""
    if not path:
        return True
    inner = [*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())]
    inner += [schema["items"]] if "items" in schema else []
    children: Mapping[str, JsonSchema] = properties(schema)
    if "object" in json_types(schema) and "properties" not in schema and not inner:
        return True
    return any(_holds(branch, path) for branch in inner) or any(
        is_slip(path[0], name) and _holds(child, path[1:]) for name, child in children.items()
    )
