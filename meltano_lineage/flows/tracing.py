"""Compose a run's evidence into flows, hop by hop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

import msgspec

from meltano_lineage import connectors, naming, schemas
from meltano_lineage.connectors import LoadedColumn, Loads
from meltano_lineage.datasets import Column, Dataset, Gap, JsonSchema, Origin
from meltano_lineage.evidence import Evidence
from meltano_lineage.flows.model import Endpoint, Flow, Output, Routes
from meltano_lineage.flows.rows import record_count
from meltano_lineage.flows.streams import SyncedStream, synced_streams
from meltano_lineage.settings import Settings

_REMEMBERED_SHAPES = 64


class Tracer:
    """Traces each distinct shape of run once."""

    def __init__(self, settings: Callable[[str | None], Settings]) -> None:
        self._settings = settings
        self._routes: dict[Hashable, Routes] = {}

    def routes(self, evidence: Evidence) -> Routes:
        shape = _shape(evidence)
        if shape not in self._routes:
            if len(self._routes) == _REMEMBERED_SHAPES:
                del self._routes[next(iter(self._routes))]
            self._routes[shape] = _Trace(
                evidence, self._settings(evidence.run.environment)
            ).routes()
        return self._routes[shape]


def _shape(evidence: Evidence) -> Hashable:
    """All that tracing reads of a run."""
    run = evidence.run
    return evidence.setup.digest, msgspec.json.encode(
        (
            run.environment,
            run.result == "COMPLETE",
            run.mappers,
            [(n, bool(record_count(a)), a.schema) for n, a in run.extracted.items()],
            list(run.loaded),
            [(load.database, load.schema, load.table, load.path) for load in run.loads],
        )
    )


class _Trace:
    def __init__(self, evidence: Evidence, settings: Settings) -> None:
        self._evidence = evidence
        self._run, self._setup, self._settings = evidence.run, evidence.setup, settings
        self._mapped = bool(self._run.mappers or self._setup.inline_maps)
        self._loads = Loads(self._run.loads)
        self._load_index = {load: index for index, load in enumerate(self._run.loads)}

    def routes(self) -> Routes:
        flows = [self._flow(stream) for stream in synced_streams(self._evidence)]
        _disown_shared_counts([output for flow in flows for output in flow.outputs])
        gaps = list(self._setup.gaps)
        if not self._run.extractor or not self._run.loader:
            silent = "loader" if self._run.extractor else "extractor"
            gaps.append(
                Gap(
                    f"The log does not name the {silent}.",
                    "Use `meltano run` with state updates, on Meltano 3.4 or later.",
                )
            )
        return Routes(flows, gaps)

    def _flow(self, stream: SyncedStream) -> Flow:
        extractor = self._setup.extractor
        like = naming.connector_override(self._settings, extractor).like
        source = connectors.source(extractor, stream.id, stream.entry, like=like)
        schema = _emitted_schema(stream, source.emits_unselected)
        name = naming.name_stream(self._settings, extractor, source.dataset, stream.id)
        flow = Flow(
            stream.id,
            stream.logged_as,
            Dataset(name, None if schema is None else schemas.columns(schema)),
            Endpoint(extractor.name, extractor.variant, source.settings),
            gaps=list(source.gaps),
        )
        if schema is None:
            flow.gaps.append(
                Gap(
                    f"The columns of {extractor.name}'s stream {stream.id} are not known.",
                    "Run lineage right after the pipeline, while its catalog is still there.",
                )
            )
        elif stream.entry:
            emitted = schemas.properties(schema)
            flow.unselected = [
                column for column in stream.entry.unselected if column not in emitted
            ]
        if not self._mapped:
            self._load(
                flow, source.message_stream, schema, stream.entry.keys if stream.entry else []
            )
        else:
            flow.gaps.append(
                Gap(
                    "A stream map or mapper changed the streams.",
                    "Columns are not traced through it.",
                )
            )
            if source.message_stream in self._run.loaded:
                self._load(flow, source.message_stream, None, [])
        return flow

    def _load(self, flow: Flow, stream: str, schema: JsonSchema | None, keys: list[str]) -> None:
        loader = self._setup.loader
        if loader is None:
            return
        like = naming.connector_override(self._settings, loader).like
        destination = connectors.destination(
            loader, stream, schema, self._loads, like=like, keys=keys
        )
        flow.gaps += destination.gaps
        for position, table in enumerate(destination.tables):
            dataset = Dataset(naming.name_stream(self._settings, loader, table.dataset, stream))
            if table.columns is not None:
                dataset.columns = [Column(c.name, c.type, c.description) for c in table.columns]
                dataset.origins = {c.name: _origins(flow, c) for c in table.columns if c.sources}
            is_main = position == 0
            flow.outputs.append(
                Output(
                    dataset,
                    Endpoint(loader.name, loader.variant, destination.settings),
                    counted_as=stream if is_main else None,
                    load=self._load_index.get(table.load) if table.load else None,
                    gets_every_row=is_main and not self._mapped and bool(like or loader.rule),
                )
            )


def _emitted_schema(stream: SyncedStream, emits_unselected: bool) -> JsonSchema | None:
    entry = stream.entry
    if stream.logged_schema is not None:
        return stream.logged_schema
    if entry is None or not entry.selected:
        return None
    if emits_unselected:
        return entry.schema | {"properties": schemas.properties(entry.schema) | entry.unselected}
    return entry.schema


def _origins(flow: Flow, column: LoadedColumn) -> list[Origin]:
    source = flow.source.name
    return [
        Origin(source, path[0])
        if len(path) == len(column.sources) == 1
        else Origin(source, path[0], "TRANSFORMATION", expression=".".join(path))
        for path in column.sources
    ]


def _disown_shared_counts(outputs: list[Output]) -> None:
    """A count that covers several streams belongs to none of them."""
    names = Counter(output.counted_as for output in outputs)
    loads = Counter(output.load for output in outputs)
    for output in outputs:
        if names[output.counted_as] > 1:
            output.counted_as = None
        if loads[output.load] > 1:
            output.load = None
