"""The endpoints of a flow: the dataset that a stream is read from, and those it is loaded into."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property

from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.debug import debug
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.text import dotted
from meltano_lineage.protocol import StreamDataset
from meltano_lineage.settings import Settings, naming
from meltano_lineage.singer import schemas
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.sources.pipelines.connectors.accounts import Usage
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn
from meltano_lineage.sources.pipelines.connectors.loads import Loads, unstamped
from meltano_lineage.sources.pipelines.connectors.registry import (
    EXTRACTOR_RULES,
    LOADER_RULES,
    rule_for,
)
from meltano_lineage.sources.pipelines.connectors.stream_sources import (
    may_omit_properties,
    stream_source,
)
from meltano_lineage.sources.pipelines.connectors.stream_targets import (
    LoadedTable,
    StreamTarget,
    stream_target,
)
from meltano_lineage.sources.pipelines.flows.drift import (
    UNTYPED_COLUMN,
    Drift,
    catalog_title,
    refresh_fix,
)
from meltano_lineage.sources.pipelines.flows.hops import Properties, TracedStream, onward
from meltano_lineage.sources.pipelines.flows.model import EXTRACTOR, Endpoint, Flow, Output
from meltano_lineage.sources.pipelines.flows.planned import PlannedSetup
from meltano_lineage.sources.pipelines.flows.rows import record_count
from meltano_lineage.sources.pipelines.flows.streams import SHOW_COLUMNS_FIX, SyncedStream
from meltano_lineage.store.evidence.pipelines import Connector, PipelineEvidence
from meltano_lineage.store.evidence.runs import PLANNED, LoggedLoad

_PROBE = "1st Mixed-caseName"


class Extraction:
    def __init__(self, evidence: PipelineEvidence, settings: Settings) -> None:
        self._run, self._settings = evidence.run, settings
        self._like = naming.connector_override(settings, evidence.setup.extractor).like
        self._extractor = _as_run(evidence.setup.extractor, "extractor", self._like, evidence)
        self._evidence = evidence
        self.rule = rule_for(EXTRACTOR_RULES, self._extractor, self._like)
        # A run of store format 1 lacks the account's settings, and keeps its names.
        self._usage = _usage(evidence, settings) if self._run.reconciled else None

    def start(self, stream: SyncedStream, drift: Drift) -> tuple[Flow, TracedStream]:
        extractor, entry = self._extractor, stream.entry
        source = stream_source(extractor, stream.id, entry, like=self._like, usage=self._usage)
        stated = self._run.sources.get(source.message_stream) or self._run.sources.get(stream.id)
        located = DatasetName(stated.namespace, stated.name) if stated else source.dataset
        api = None if stated else source.api
        name, any_account = naming.name_source(self._settings, extractor, located, stream.id, api)
        dataset = Dataset(name)
        dataset.type = "VIEW" if entry and entry.is_view else None
        flow = Flow(
            stream.id,
            stream.logged_as,
            dataset,
            Endpoint(extractor.name, extractor.variant, source.settings, any_account),
            located=located,
            api=api,
        )
        overridden = naming.connector_override(self._settings, extractor).namespace
        flow.gaps += () if stated or overridden else source.gaps
        flow.source_gaps = list(flow.gaps)
        flow.learned.append(_learned(stated, self._like or extractor.rule, extractor.name))
        debug("dataset named", stream=stream.id, dataset=dataset.name, evidence=flow.learned[-1])

        properties = _emitted(stream, drift, source.emits_unselected)
        if properties is None:
            reason = f"The columns of {extractor.name}'s stream {stream.id} are not known."
            flow.gaps.append(Gap(reason, SHOW_COLUMNS_FIX))
            return flow, TracedStream(source.message_stream, None, counted_by=EXTRACTOR)
        flow.learned.append(self._learned_columns(stream, drift))
        flow.added_by_tap = [c for c in properties if self._is_added_by_tap(c, entry)]
        names = {c: c for c in properties if c not in flow.added_by_tap}
        if stated and stated.columns is not None:
            names = stated.columns
        columns = {names[c]: schema for c, schema in properties.items() if c in names}
        dataset.columns = _columns(columns)
        flow.unselected = [c for c in entry.unselected if c not in properties] if entry else []
        sure = [c for c in properties if c in names and c not in drift.doubtful]
        origins = {c: [Origin(dataset.name, names[c])] for c in sure}
        if drift.doubtful:
            reason = (
                f"{extractor.name} no longer finds {', '.join(sorted(drift.doubtful))} "
                f"in some table, which may be {stream.id}."
            )
            flow.gaps.append(Gap(reason, refresh_fix(self._evidence)))
        activity = self._run.extracted.get(stream.logged_as)
        if activity and activity.from_change_log:
            properties = properties | {"_sdc_deleted_at": {"type": "string", "format": "date-time"}}
        return flow, TracedStream(source.message_stream, properties, origins, counted_by=EXTRACTOR)

    def _learned_columns(self, stream: SyncedStream, drift: Drift) -> str:
        if stream.logged is not None:
            return "the schema in the log"
        return "the query in the log" if drift.queried else catalog_title(self._evidence)

    def _is_added_by_tap(self, column: str, entry: CatalogStream | None) -> bool:
        """Also a tap that reads a change log marks deleted rows in a column of its own."""
        if self._run.reconciled and self.rule and column.startswith(self.rule.adds):
            return True
        if not (self._run.reconciled and column.startswith("_sdc_") and entry and entry.selected):
            return False
        return column not in schemas.properties(entry.schema)


def _as_run(
    connector: Connector, role: str, like: str | None, evidence: PipelineEvidence
) -> Connector:
    """The version that a connector logs outranks its `pip_url`, but not the recorder's."""
    if like not in (None, connector.rule):  # Its numbers are not those of the rule's connector.
        return replace(connector, version=None)
    logged = evidence.run.versions.get(role)
    if not logged or (evidence.setup.basis == "record" and connector.version):
        return connector
    return replace(connector, version=logged)


def _usage(evidence: PipelineEvidence, settings: Settings) -> Usage:
    run, setup = evidence.run, evidence.setup
    project = None if settings.namespace == Settings().namespace else settings.namespace
    suffix = setup.state_id_suffix if isinstance(setup, PlannedSetup) else run.state_id_suffix
    return Usage(project, run.environment, suffix)


def _emitted(stream: SyncedStream, drift: Drift, emits_unselected: bool) -> Properties | None:
    entry = stream.entry
    if stream.logged is not None or entry is None or not entry.selected:
        return stream.logged
    if "properties" not in entry.schema:  # Its records may have any.
        return None
    columns = schemas.properties(entry.schema) | (entry.unselected if emits_unselected else {})
    return drift.apply(columns, entry.unselected)


def _learned(stated: StreamDataset | None, rule: str | None, plugin: str) -> str:
    if stated:
        return f"the lineage line of {plugin}"
    return f"the config of {plugin}" + (f" under the rule {rule}" if rule else "")


class Loading:
    def __init__(self, evidence: PipelineEvidence, settings: Settings) -> None:
        run = self._run = evidence.run
        self._settings, loader = settings, evidence.setup.loader
        self._like = naming.connector_override(settings, loader).like if loader else None
        self._loader = loader and _as_run(loader, "loader", self._like, evidence)
        extractor = evidence.setup.extractor
        metrics = (name for activity in run.extracted.values() for name in activity.metrics)
        tap_like = naming.connector_override(settings, extractor).like
        # A plan has no first record, and must show a change to any column that a file may get.
        is_planned = run.position == PLANNED
        self._is_sparse = not is_planned and may_omit_properties(extractor, tap_like, metrics)
        self._headers = {each.stream: each.names for each in run.columns_written}
        self._loads = Loads(run.loads)
        self._load_index = {load: index for index, load in enumerate(run.loads)}
        self.load_of = cache(self._load_of)
        self.received = {name for name, activity in run.loaded.items() if record_count(activity)}
        """The streams of which the loader counted rows."""
        self.has_rule = bool(self._like or (self._loader and self._loader.rule))
        rule = loader and rule_for(LOADER_RULES, loader, self._like)
        self.heads_by_first_record = bool(rule and rule.heads_by_first_record)
        self._explained: set[LoggedLoad] = set()

    def accounts_for_all(self) -> bool:
        """Whether a stream that the loader does not name is one of which it wrote no row."""
        return bool(self.received or self._run.targets or (self._run.loads and self.has_rule))

    def unexplained(self) -> list[str]:
        """The logged tables and files that are the output of no stream so far."""
        return [
            load.path or dotted(load.database, load.schema, load.table)
            for load in self._run.loads
            if unstamped(load) not in self._explained
        ]

    @cached_property
    def keeps_names(self) -> bool:
        """Whether a column's name is that of its property, letter for letter."""
        return self.column_name(_PROBE) == _PROBE

    def column_name(self, name: str) -> str:
        """The column that a property of this name gets, as the server spells it."""
        if self._loader is None:
            return name
        schema = {"properties": {name: UNTYPED_COLUMN}}
        [table, *_] = stream_target(self._loader, "stream", schema, like=self._like).tables
        return next((c.name for c in table.columns or () if c.sources), name)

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
        found = stream_target(
            loader,
            stream.name,
            schema,
            self._loads,
            like=self._like,
            keys=keys,
            is_sparse=self._is_sparse,
            header=self._headers.get(stream.name),
        )
        self._explained.update(unstamped(table.load) for table in found.tables if table.load)
        stated = self._run.targets.get(stream.name)
        flow.gaps += () if stated else found.gaps
        flow.learned.append(_learned(stated, self._like or loader.rule, loader.name))
        for position, table in enumerate(
            [_as_stated(stated, found, stream)] if stated else found.tables
        ):
            name = naming.name_stream(self._settings, loader, table.dataset, stream.name)
            debug("dataset named", stream=stream.name, dataset=name, evidence=flow.learned[-1])
            dataset = Dataset(name, row_origins=list(stream.row_origins))
            if table.is_view:
                dataset.type = "VIEW"
            if table.columns is not None:
                dataset.columns = [Column(c.name, c.type, c.description) for c in table.columns]
                dataset.origins = {c.name: o for c in table.columns if (o := _origins(stream, c))}
            output = Output(
                dataset, table.dataset, Endpoint(loader.name, loader.variant, found.settings)
            )
            output.stream, output.properties = stream.name, stream.properties or ()
            output.load = self._load_index.get(table.load) if table.load else None
            if position == 0:
                output.counted_as = stream.name
                output.counted_by = stream.counted_by if stated or self.has_rule else None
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
