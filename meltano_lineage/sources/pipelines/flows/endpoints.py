"""The endpoints of a flow: the dataset that a stream is read from, and those it is loaded into."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.debug import debug
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.protocol import StreamDataset
from meltano_lineage.settings import Settings, naming
from meltano_lineage.singer import schemas
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn
from meltano_lineage.sources.pipelines.connectors.loads import Loads
from meltano_lineage.sources.pipelines.connectors.stream_sources import stream_source
from meltano_lineage.sources.pipelines.connectors.stream_targets import (
    LoadedTable,
    StreamTarget,
    stream_target,
)
from meltano_lineage.sources.pipelines.flows.hops import Properties, TracedStream, onward
from meltano_lineage.sources.pipelines.flows.model import EXTRACTOR, Endpoint, Flow, Output
from meltano_lineage.sources.pipelines.flows.rows import record_count
from meltano_lineage.sources.pipelines.flows.streams import SyncedStream
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import LoggedLoad


class Extraction:
    def __init__(self, evidence: PipelineEvidence, settings: Settings) -> None:
        self._run, self._settings = evidence.run, settings
        self._extractor = evidence.setup.extractor
        self._like = naming.connector_override(settings, self._extractor).like

    def start(self, stream: SyncedStream) -> tuple[Flow, TracedStream]:
        extractor, entry = self._extractor, stream.entry
        source = stream_source(extractor, stream.id, entry, like=self._like)
        stated = self._run.sources.get(source.message_stream) or self._run.sources.get(stream.id)
        located = DatasetName(stated.namespace, stated.name) if stated else source.dataset
        dataset = Dataset(naming.name_stream(self._settings, extractor, located, stream.id))
        flow = Flow(
            stream.id,
            stream.logged_as,
            dataset,
            Endpoint(extractor.name, extractor.variant, source.settings),
            located=located,
        )
        overridden = naming.connector_override(self._settings, extractor).namespace
        flow.gaps += () if stated or overridden else source.gaps
        flow.learned.append(_learned(stated, self._like or extractor.rule, extractor.name))
        debug("dataset named", stream=stream.id, dataset=dataset.name, evidence=flow.learned[-1])

        properties = _emitted(stream, source.emits_unselected)
        if properties is None:
            flow.gaps.append(
                Gap(
                    f"The columns of {extractor.name}'s stream {stream.id} are not known.",
                    "Add a mapping of mapper-lineage with `config: {stream_maps: {}}` to the "
                    "pipeline: it changes nothing, and logs the columns.",
                )
            )
            return flow, TracedStream(source.message_stream, None, counted_by=EXTRACTOR)
        flow.learned.append("the catalog" if stream.logged is None else "the schema in the log")
        names = (
            stated.columns if stated and stated.columns is not None else {c: c for c in properties}
        )
        columns = {names[c]: schema for c, schema in properties.items() if c in names}
        dataset.columns = _columns(columns)
        flow.unselected = [c for c in entry.unselected if c not in properties] if entry else []
        origins = {c: [Origin(dataset.name, names[c])] for c in properties if c in names}
        return flow, TracedStream(source.message_stream, properties, origins, counted_by=EXTRACTOR)


def _emitted(stream: SyncedStream, emits_unselected: bool) -> Properties | None:
    entry = stream.entry
    if stream.logged is not None or entry is None or not entry.selected:
        return stream.logged
    return schemas.properties(entry.schema) | (entry.unselected if emits_unselected else {})


def _learned(stated: StreamDataset | None, rule: str | None, plugin: str) -> str:
    if stated:
        return f"the lineage line of {plugin}"
    return f"the config of {plugin}" + (f" under the rule {rule}" if rule else "")


class Loading:
    def __init__(self, evidence: PipelineEvidence, settings: Settings) -> None:
        run = self._run = evidence.run
        self._settings, self._loader = settings, evidence.setup.loader
        self._like = (
            naming.connector_override(settings, self._loader).like if self._loader else None
        )
        self._loads = Loads(run.loads)
        self._load_index = {load: index for index, load in enumerate(run.loads)}
        self.load_of = cache(self._load_of)
        self.received = {name for name, activity in run.loaded.items() if record_count(activity)}
        """The streams of which the loader counted rows."""

    def names_streams(self) -> bool:
        return bool(self.received or self._run.loads or self._run.targets)

    def named(self, stream: str) -> bool:
        """Whether the loader logged anything of a stream."""
        return (
            stream in self._run.loaded or stream in self._run.targets or bool(self.load_of(stream))
        )

    def _load_of(self, stream: str) -> LoggedLoad | None:
        if not (self._loader and self._run.loads):
            return None
        found = stream_target(self._loader, stream, None, self._loads, like=self._like)
        return found.tables[0].load

    def finish(self, flow: Flow, stream: TracedStream, keys: Sequence[str]) -> None:
        if (loader := self._loader) is None:
            return
        schema = None if stream.properties is None else {"properties": stream.properties}
        found = stream_target(loader, stream.name, schema, self._loads, like=self._like, keys=keys)
        stated = self._run.targets.get(stream.name)
        flow.gaps += () if stated else found.gaps
        flow.learned.append(_learned(stated, self._like or loader.rule, loader.name))
        for position, table in enumerate(
            [_as_stated(stated, found, stream)] if stated else found.tables
        ):
            name = naming.name_stream(self._settings, loader, table.dataset, stream.name)
            debug("dataset named", stream=stream.name, dataset=name, evidence=flow.learned[-1])
            dataset = Dataset(name, row_origins=list(stream.row_origins))
            if table.columns is not None:
                dataset.columns = [Column(c.name, c.type, c.description) for c in table.columns]
                dataset.origins = {c.name: o for c in table.columns if (o := _origins(stream, c))}
            output = Output(
                dataset, table.dataset, Endpoint(loader.name, loader.variant, found.settings)
            )
            output.stream = stream.name
            output.load = self._load_index.get(table.load) if table.load else None
            if position == 0:
                output.counted_as = stream.name
                output.counted_by = (
                    stream.counted_by if stated or self._like or loader.rule else None
                )
            flow.outputs.append(output)


def _as_stated(stated: StreamDataset, found: StreamTarget, stream: TracedStream) -> LoadedTable:
    columns = found.tables[0].columns
    if stated.columns is not None:
        known = {c.name: c for c in _columns(stream.properties or {})}
        columns = [
            LoadedColumn(name, known[own].type, known[own].description, ((own,),))
            if own in known
            else LoadedColumn(name, UNTYPED, None, ())
            for own, name in stated.columns.items()
        ]
    return LoadedTable(DatasetName(stated.namespace, stated.name), columns)


def _origins(stream: TracedStream, column: LoadedColumn) -> list[Origin]:
    if len(column.sources) == 1 and len(path := column.sources[0]) == 1:
        return stream.origins.get(path[0], [])
    return [
        origin
        for path in column.sources
        for origin in onward(stream.origins.get(path[0], ()), "transformed", ".".join(path))
    ]


def _columns(properties: Properties) -> list[Column]:
    return [
        Column(name, schemas.type_name(schema), schema.get("description"))
        for name, schema in properties.items()
    ]
