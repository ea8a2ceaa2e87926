"""What a pipeline's runs fill, and what they prove to be no longer filled.

Only a complete run proves that, and only about the streams that it synced or that `select` leaves
out. A run that failed may still have loaded columns, which a later one then leaves behind.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Origin
from meltano_lineage.core.kinds import DIRECT_KINDS
from meltano_lineage.settings import Settings, naming
from meltano_lineage.sources.pipelines.connectors.stream_targets import replaces_tables
from meltano_lineage.sources.pipelines.flows.model import Flow, Output, Routes
from meltano_lineage.sources.pipelines.flows.rows import took_rows
from meltano_lineage.store.evidence.pipelines import Connector, PipelineEvidence
from meltano_lineage.store.evidence.tables import FilledTable, FilledTables, StreamEnds


def note_loaded(
    runs: Iterable[PipelineEvidence],
    filled: FilledTables,
    routes_of: Callable[[PipelineEvidence], Routes],
    settings: Settings,
) -> Iterator[PipelineEvidence]:
    """Bring `filled` up to date, and yield each run that may have changed it."""
    seen: dict[object, object] = {}
    for evidence in runs:
        if evidence.run.result != "COMPLETE":
            if evidence.run.loads or evidence.run.loaded:
                _note_incomplete_run(evidence, routes_of(evidence), filled, settings)
                seen = {}
            continue
        facts, filled.latest = _facts(evidence), evidence.run.started
        if facts.items() <= seen.items():
            continue
        seen = seen | facts if seen.get("run") == facts["run"] else facts
        _note_run(evidence, routes_of(evidence), filled, settings)
        yield evidence


def replaces_own(loader: Connector, settings: Settings) -> bool:
    return replaces_tables(loader, like=naming.connector_override(settings, loader).like)


def _facts(evidence: PipelineEvidence) -> dict[object, object]:
    """What decides a run's tables and columns. Most runs add nothing, and need no tracing."""
    run = evidence.run
    facts: dict[object, object] = {
        "run": (evidence.setup.digest, run.mappers, run.mappings, run.processes, run.announced),
        "stated": (run.sources, run.targets),
        "columns": (run.catalog_cached, run.columns_read, frozenset(run.columns_written)),
    }
    for side, streams in enumerate((run.extracted, run.loaded)):
        for name, each in streams.items():
            facts[side, name] = each.schema, each.tagged, each.from_change_log, each.vanished
    for load in run.loads:
        facts[load.database, load.schema, load.table] = replace(load, path=None, rows=None)
    return facts


def _note_run(
    evidence: PipelineEvidence, routes: Routes, filled: FilledTables, settings: Settings
) -> None:
    setup, started = evidence.setup, evidence.run.started
    if (loader := setup.loader) is None:
        return
    replaces = replaces_own(loader, settings)
    by_job: dict[str, dict[DatasetName, FilledTable]] = {}
    for each in filled.tables:
        by_job.setdefault(each.job, {})[each.table.name] = each

    for flow in routes.flows:
        job = f"{evidence.job}.{flow.stream}"
        before, tables = by_job.get(job, {}), {}
        filled.note_filled(job)
        for output in flow.outputs:
            ends = _ends(setup.extractor, loader, flow, output)
            is_replaced = replaces or output.dataset.type == "VIEW"
            now = FilledTable(job, _located(flow, output), ends, is_replaced=is_replaced)
            tables[output.located] = _merged(before.get(output.located), now, flow)
            filled.note_filled(job, output.located)
        for name, each in before.items():
            if name not in tables and (flow.gaps or not each.is_doubtful):
                tables[name] = each if flow.gaps else replace(each, is_left=True)
        by_job[job] = tables

    synced = {flow.stream for flow in routes.flows}
    is_proved = not (setup.changed or setup.catalog_changed)
    for stream, entry in setup.catalog.items() if is_proved else ():
        job = f"{evidence.job}.{stream}"
        if entry.deselected and stream not in synced and by_job.get(job):
            filled.ended.setdefault(job, started)
            for each in by_job[job].values():
                each.is_left = True
    filled.tables = [each for tables in by_job.values() for each in tables.values()]


def _note_incomplete_run(
    evidence: PipelineEvidence, routes: Routes, filled: FilledTables, settings: Settings
) -> None:
    """Add the tables and columns that its loader took rows for, and change no others."""
    if (loader := evidence.setup.loader) is None:
        return
    replaces = replaces_own(loader, settings)
    known = {(each.job, each.table.name): each for each in filled.tables}
    for flow in routes.flows:
        job = f"{evidence.job}.{flow.stream}"
        for output in (each for each in flow.outputs if took_rows(evidence.run, each)):
            table = _located(flow, output)
            if (before := known.get((job, output.located))) is None:
                ends = _ends(evidence.setup.extractor, loader, flow, output)
                filled.tables.append(
                    FilledTable(job, table, ends, is_replaced=replaces, is_doubtful=bool(flow.gaps))
                )
                filled.note_filled(job, output.located)
            elif not replaces:
                old = before.table
                columns = {
                    each.name: each for each in (*(old.columns or ()), *(table.columns or ()))
                }
                before.table = Dataset(
                    old.name, list(columns.values()) or None, table.origins | old.origins
                )
                before.earlier_origins = _not_in(
                    before.table, table.origins, before.earlier_origins
                )


def _ends(extractor: Connector, loader: Connector, flow: Flow, output: Output) -> StreamEnds:
    plugins = [(plugin.name, plugin.package) for plugin in (extractor, loader)]
    return StreamEnds(plugins[0], flow.stream, plugins[1], output.stream, flow.api)


def _located(flow: Flow, output: Output) -> Dataset:
    """A loaded table, under the names that it and its source have before any override."""
    dataset, source = output.dataset, flow.located or flow.source.name
    return Dataset(
        output.located,
        dataset.columns and [Column(column.name, column.type) for column in dataset.columns],
        {
            column: [replace(origin, dataset=source) for origin in origins]
            for column, origins in dataset.origins.items()
        },
    )


def _merged(before: FilledTable | None, now: FilledTable, flow: Flow) -> FilledTable:
    """The table after a run has filled `now`."""
    now.is_doubtful = bool(flow.gaps) and (before is None or before.is_doubtful)
    if before is None or now.is_replaced:
        return now
    old, new = before.table, now.table
    columns = {column.name: column for column in (*(old.columns or ()), *(new.columns or ()))}
    written = {column.name for column in new.columns or ()}
    withheld = {*flow.unselected, *flow.dropped}

    def is_left(column: str) -> bool:
        """With a gap, the run may have filled more than is known."""
        sources = {origin.column for origin in old.origins.get(column, ())}
        is_proved = not flow.gaps or (bool(sources) and sources <= withheld)
        return column in before.left_columns or (new.columns is not None and is_proved)

    kept = {column: origins for column, origins in old.origins.items() if column not in written}
    now.table = Dataset(new.name, list(columns.values()) or None, kept | new.origins)
    now.left_columns = [column for column in columns if column not in written and is_left(column)]
    now.earlier_origins = _not_in(now.table, old.origins, before.earlier_origins)
    return now


def _not_in(table: Dataset, *earlier: dict[str, list[Origin]]) -> dict[str, list[Origin]]:
    """The sources that a column once had and has no more, or that it now has only masked."""
    found: dict[str, dict[str, Origin]] = {}
    for column, origins in (item for each in earlier for item in each.items()):
        if origins == (current := table.origins.get(column, [])):
            continue
        for origin in (each for each in origins if each.kind in DIRECT_KINDS):
            known = (*current, *found.get(column, {}).values())
            name = origin.column.casefold()
            same = (o for o in known if o.column.casefold() == name and o.kind in DIRECT_KINDS)
            if all(each.masked and not origin.masked for each in same):
                found.setdefault(column, {})[origin.column] = origin
    return {column: list(origins.values()) for column, origins in found.items()}
