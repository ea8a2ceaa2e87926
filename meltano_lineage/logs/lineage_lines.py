"""Lineage lines, merged into their run. A plugin may send one statement in several parts."""

from __future__ import annotations

from collections.abc import Sized

import msgspec
from msgspec.structs import replace

from meltano_lineage import protocol
from meltano_lineage.core.urls import parse_url
from meltano_lineage.errors import SetupError
from meltano_lineage.protocol import MapperStarted, RowCount, StreamDataset, StreamMapping
from meltano_lineage.recorder.records import Role
from meltano_lineage.singer.schemas import MAX_COLUMNS, MAX_STREAMS, outline
from meltano_lineage.store.evidence.runs import LoggedHop, PipelineRun

MAX_HOPS = 100
MAX_OUTPUTS = 1000


class _StructuredLog(msgspec.Struct):
    message: str


def read_lineage(run: PipelineRun, role: Role, plugin: str, text: str) -> bool:
    """Take a line that has the marker. False if it is damaged."""
    try:
        if text.startswith("{"):  # an SDK plugin's structured log, which Meltano left unparsed
            text = msgspec.json.decode(text, type=_StructuredLog).message
        match line := protocol.parse(text.partition(protocol.MARKER)[2]):
            case StreamDataset() if role != "mapper":
                _name_dataset(run.sources if role == "extractor" else run.targets, line)
            case MapperStarted() if role == "mapper":
                run.announced[plugin] = run.announced.get(plugin, 0) + 1
            case StreamMapping() if role == "mapper":
                _add_mapping(_hop(run, plugin, line.position), line)
            case RowCount() if role == "mapper":
                hop = _hop(run, plugin, line.position)
                hop.read[line.stream] = line.read
                written = hop.written.setdefault(line.stream, {})
                written[line.output or ""] = written.get(line.output or "", 0) + line.written
            case None:
                return False
    except (msgspec.DecodeError, SetupError, RecursionError, ValueError):
        return False
    return True


def _check_room(known: Sized, limit: int) -> None:
    if len(known) >= limit:
        raise ValueError


def _name_dataset(datasets: dict[str, StreamDataset], line: StreamDataset) -> None:
    namespace = parse_url(line.namespace) if "://" in line.namespace else line.namespace
    if not (namespace and line.name.strip()):
        raise ValueError
    line = replace(line, namespace=str(namespace))
    known = datasets.get(line.stream)
    if known and known.columns and (known.namespace, known.name) == (line.namespace, line.name):
        _check_room(known.columns, MAX_COLUMNS)
        known.columns.update(line.columns or {})
    else:
        _check_room(datasets, MAX_STREAMS)
        datasets[line.stream] = line


def _hop(run: PipelineRun, mapper: str, position: int) -> LoggedHop:
    for hop in run.hops:
        if (hop.position, hop.mapper) == (position, mapper):
            return hop
    _check_room(run.hops, MAX_HOPS)
    run.hops.append(hop := LoggedHop(position, mapper))
    run.hops.sort(key=lambda hop: hop.position)
    return hop


def _add_mapping(hop: LoggedHop, line: StreamMapping) -> None:
    """A stream whose schema changed has had the columns of all its schemas."""
    hop.mapping = hop.mapping or line.mapping
    inputs = {name: outline(schema) for name, schema in line.input.items()}
    columns = {name: replace(c, schema=outline(c.schema)) for name, c in line.columns.items()}
    _check_room(hop.streams, MAX_STREAMS)
    mappings = hop.streams.setdefault(line.stream, [])
    known = next((mapping for mapping in mappings if mapping.output == line.output), None)
    if known is None:
        _check_room(mappings, MAX_OUTPUTS)
        mappings.append(replace(line, position=0, mapping=None, input=inputs, columns=columns))
        return
    _check_room(known.input, MAX_COLUMNS)
    _check_room(known.columns, MAX_COLUMNS)
    known.input.update(inputs)
    for name, column in columns.items():
        sources = known.columns.get(name, column).sources + column.sources
        known.columns[name] = replace(column, sources=list(dict.fromkeys(sources)))
    known.dropped = list(dict.fromkeys(known.dropped + line.dropped))
    known.filter = line.filter or known.filter
