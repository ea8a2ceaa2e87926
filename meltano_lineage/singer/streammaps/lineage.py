"""A stream map applied to a schema, as the content of lineage lines."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

from meltano_lineage.core.kinds import JsonSchema, through
from meltano_lineage.protocol import VERSION, ColumnMap, InputColumn, RowFilter, StreamMapping
from meltano_lineage.singer.flattening import FlatProperty, flatten
from meltano_lineage.singer.streammaps.model import Expression, StreamMap, StreamMaps
from meltano_lineage.singer.streammaps.routing import Route, routes
from meltano_lineage.singer.streammaps.variables import column_of, shown

Properties = Mapping[str, JsonSchema]

_UNMAPPED = StreamMap("")
_SELF = re.compile(r"""(?<![\w.'"])self\b""")


def predict(maps: StreamMaps, stream: str, inputs: Properties) -> list[StreamMapping]:
    """What the Singer SDK makes of a stream whose outlined columns are `inputs`."""
    mappings = []
    for route in routes(maps, stream):
        if route.output is None:
            mappings.append(removed(stream, inputs))
            continue
        schema = {"properties": _sdk_properties(route.entry or _UNMAPPED, inputs)}
        flat = maps.flattening
        options = (flat.max_depth, flat.separator, flat.max_key_length) if flat else (0,)
        mappings.append(describe(route, stream, inputs, flatten(schema, *options)))
    return mappings


def removed(stream: str, inputs: Properties) -> StreamMapping:
    return StreamMapping(version=VERSION, stream=stream, output=None, input=dict(inputs))


def stream_mapping(
    stream: str,
    output: str,
    inputs: Properties,
    outputs: Mapping[str, ColumnMap],
    row_filter: RowFilter | None = None,
) -> StreamMapping:
    """A mapping from all of an output's columns. It keeps only those that differ."""
    changed = {
        name: column
        for name, column in outputs.items()
        if column.sources != [InputColumn(name, "copied")] or column.schema != inputs.get(name)
    }
    return StreamMapping(
        version=VERSION,
        stream=stream,
        output=output,
        input=dict(inputs),
        columns=changed,
        dropped=[name for name in inputs if name not in outputs],
        filter=row_filter,
    )


def describe(
    route: Route, stream: str, inputs: Properties, outputs: Iterable[FlatProperty]
) -> StreamMapping:
    """The lineage of an output's columns. Each path starts with the name that the map gave."""
    entry = route.entry or _UNMAPPED
    columns = {}
    for name, (mapped, *inside), schema in outputs:
        expression = entry.columns.get(mapped)
        expression = expression and resolve_self(expression, mapped, inputs)
        sources = _sources(expression, inputs) if expression else [InputColumn(mapped, "copied")]
        text = shown(expression, inputs) if expression else mapped
        if inside:
            sources = [InputColumn(s.column, through(s.kind, "transformed")) for s in sources]
        is_copy = [source.kind for source in sources] == ["copied"]
        columns[name] = ColumnMap(schema, sources, None if is_copy else ".".join((text, *inside)))
    row_filter = None
    if entry.filter:
        tested = dict.fromkeys(source.column for source in _sources(entry.filter, inputs))
        row_filter = RowFilter(list(tested), shown(entry.filter, inputs))
    return stream_mapping(stream, route.output or stream, inputs, columns, row_filter)


def self_column(own_column: str, inputs: Container[str]) -> str:
    """`self` is the column being written, unless that is new and a column is called `self`."""
    return "self" if own_column not in inputs and "self" in inputs else own_column


def resolve_self(expression: Expression, own_column: str, inputs: Container[str]) -> Expression:
    """A config is analysed without a schema, which takes `self` for the column being written."""
    if self_column(own_column, inputs) == own_column or not _SELF.search(expression.text):
        return expression
    reads = [replace(r, column="self") if r.column == own_column else r for r in expression.reads]
    return replace(expression, reads=reads)


def _sources(expression: Expression, inputs: Properties) -> list[InputColumn]:
    found = dict.fromkeys(
        InputColumn(column, read.kind)
        for read in expression.reads
        for column in (inputs if read.column is None else (column_of(read.column, inputs),))
        if column in inputs
    )
    # A value that is also used unmasked is not hidden.
    return [
        s for s in found if s.kind != "masked" or InputColumn(s.column, "transformed") not in found
    ]


def _sdk_properties(entry: StreamMap, inputs: Properties) -> dict[str, JsonSchema]:
    """A column is typed by its expression's spelling, else as a known column, else as text."""
    properties = {} if entry.drops_others else dict(inputs)
    known = inputs if entry.drops_others else properties
    for name, expression in entry.columns.items():
        if expression is None:
            properties.pop(name, None)
        elif expression.text == "record":
            properties[name] = {"type": "object", "properties": dict(inputs)}
        elif not expression.in_place:
            like = properties.get(name) or known.get(expression.text)
            properties[name] = expression.declared or like or {"type": "string"}
    return properties
