"""Streams that are written under one name. A loader takes them for one stream."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import partial, reduce

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.errors import SetupError
from meltano_lineage.singer.schemas import json_types, outline, properties
from meltano_lineage_mappers.messages import StreamSchema
from meltano_lineage_mappers.plans import OutputStream, Planner
from meltano_lineage_mappers.schemas import nullable

_PROSE = {"title", "description"}
_APART = "give each stream a name of its own"


class Merges:
    """Gives merged streams one schema, and refuses a merge in which one would harm another."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._outputs: dict[str, dict[tuple[str, int], OutputStream]] = defaultdict(dict)
        """By name, then by input stream and route."""
        self._unions: dict[str, OutputStream] = {}
        """By name, those outputs merged into one."""
        self._versioned: dict[str, str] = {}
        """By name, the input stream that sent ACTIVATE_VERSION."""

    def schema(self, stream: str, route: int, output: OutputStream) -> StreamSchema:
        """The SCHEMA to send. It also admits the records of the streams that came before."""
        name = output.schema.stream
        merged = self._outputs[name]
        earlier, merged[stream, route] = merged.get((stream, route)), output
        if name in self._versioned:
            self._check_alone(self._versioned[name], name)
        if output is not earlier:
            # A new stream adds to the union. One whose SCHEMA changed may also take from it.
            is_added = earlier is None and name in self._unions
            outputs = [self._unions[name], output] if is_added else merged.values()
            (first, _), (last, _) = next(iter(merged)), next(reversed(merged))
            self._unions[name] = reduce(partial(_merge, _subject(first, last, name)), outputs)
        return replace(self._unions[name].schema, key_properties=output.schema.key_properties)

    def check_version(self, stream: str, name: str) -> None:
        """ACTIVATE_VERSION deletes a table's older rows, whichever stream they came from."""
        first = self._versioned.setdefault(name, stream)
        # The config counts too: a stream that comes later, or in another run, may have rows there.
        for other in (first, *self._planner.senders(name)):
            if other != stream:
                raise _versions_error(_subject(other, stream, name))
        self._check_alone(stream, name)

    def _check_alone(self, stream: str, name: str) -> None:
        if others := [source for source, _ in self._outputs[name] if source != stream]:
            raise _versions_error(_subject(stream, others[-1], name))


def _subject(first: str, second: str, name: str) -> str:
    return f"Streams `{first}` and `{second}` are both written as `{name}`"


def _versions_error(subject: str) -> SetupError:
    return SetupError(
        f"{subject}, so ACTIVATE_VERSION from one would delete the other's rows.",
        f"Turn those messages off in the extractor, or {_APART}, without a glob.",
    )


def _merge(subject: str, first: OutputStream, second: OutputStream) -> OutputStream:
    _check_keys(subject, [first, second])
    a, b = first.schema, second.schema
    schema = _union(a.schema, b.schema, subject, ())
    bookmarks = [name for name in a.bookmark_properties if name in b.bookmark_properties]
    return replace(first, schema=replace(a, schema=schema, bookmark_properties=bookmarks))


def _check_keys(subject: str, outputs: list[OutputStream]) -> None:
    keys = {frozenset(output.schema.key_properties or ()) for output in outputs}
    if len(keys) > 1:
        fault = "their keys differ"
    elif any(keys) and not all(output.states_keys for output in outputs):
        fault = "a row of one would replace the other's row with the same key"
    else:
        return
    raise SetupError(
        f"{subject}, but {fault}.",
        "Merge them in mapper-lineage, with `__key_properties__` that are unique across both, "
        f"such as [source, id] beside `source: __original_stream_name__`. Or {_APART}.",
    )


def _union(
    first: JsonSchema, second: JsonSchema, subject: str, path: tuple[str, ...]
) -> JsonSchema:
    """A schema for the values of both, from which a loader makes the same type of column."""
    if first == second:
        return first
    a, b = (schema if isinstance(schema, dict) else {} for schema in (first, second))
    shared = {keyword: value for keyword, value in a.items() if b.get(keyword, ...) == value}
    if {*a, *b} - _PROSE <= set(shared):
        return shared
    types = [json_types(outline(schema)) or ([] if path else ["object"]) for schema in (a, b)]
    kinds = [{"number" if t == "integer" else t for t in each} - {"null"} for each in types]
    if not kinds[0] or kinds[0] != kinds[1] or a.get("format") != b.get("format"):
        what = f"`{'.'.join(path)}`" if path else "their records"
        raise SetupError(
            f"{subject}, but declare {what} with different types.",
            f"Convert it in a stream map, as with `str(self)`, or {_APART}.",
        )
    both = dict.fromkeys([*types[0], *types[1]])
    shared.setdefault("type", [t for t in both if t != "integer" or "number" not in both])
    if "properties" in a or "properties" in b:
        left, right = properties(a), properties(b)
        shared["properties"] = {
            name: _union(left[name], right[name], subject, (*path, name))
            if name in left and name in right
            else nullable(column)
            for name, column in (left | right).items()
        }
    if "array" in both:
        items = [schema.get("items") for schema in (a, b)]
        shared["items"] = _union(a["items"], b["items"], subject, path) if all(items) else {}
    for keyword in ("definitions", "$defs"):
        left, right = (s[keyword] if isinstance(s.get(keyword), dict) else {} for s in (a, b))
        for name, schema in (left | right).items():
            merged = _union(left.get(name, schema), schema, subject, (*path, name))
            shared[keyword] = shared.get(keyword, {}) | {name: merged}
    return shared
