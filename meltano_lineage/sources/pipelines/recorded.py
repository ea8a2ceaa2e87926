"""A run's setup from the recorder's lines, which need nothing of the project."""

from __future__ import annotations

from dataclasses import replace

import msgspec

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.debug import debug
from meltano_lineage.errors import SetupError
from meltano_lineage.recorder.records import PluginRecord
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.singer.schemas import outline
from meltano_lineage.singer.streammaps.model import StreamMaps
from meltano_lineage.sources.pipelines.connectors.capturing import recorded
from meltano_lineage.sources.pipelines.mappings import lost_nulls, mapping_config
from meltano_lineage.store.evidence.pipelines import InlineMaps, Setup
from meltano_lineage.store.evidence.runs import PipelineRun

_decode = msgspec.json.Decoder(PluginRecord).decode


def recorded_setup(run: PipelineRun) -> Setup | None:
    """None unless every plugin that started has a record that this release can read."""
    try:
        records = [_decode(text) for text in run.records]
        catalog = {entry.id: _outlined(entry) for each in records[:1] for entry in each.catalog}
    except (msgspec.DecodeError, RecursionError, SetupError):
        debug("record rejected", run=run.id, why="damaged, or of another version")
        return None
    if not _is_whole(records, run):
        debug("record rejected", run=run.id, why="a plugin has none")
        return None
    extractor, *mappers = records
    loader = mappers.pop() if records[-1].role == "loader" else None
    mappings = {
        each.mapping or each.name: mapping_config(
            each.name,
            (*(each.installed or [each.package]), each.executable),
            each.maps,
            each.may_rename,
        )
        for each in mappers
    }
    return Setup(
        recorded(extractor),
        recorded(loader) if loader else None,
        catalog,
        _inline_maps(extractor),
        _inline_maps(loader) if loader else None,
        mappings,
        commanded=[each.mapping or each.name for each in mappers],
        gaps=[gap for each in records for gap in _gaps(each)],
        basis="record",
    )


def _is_whole(records: list[PluginRecord], run: PipelineRun) -> bool:
    """Without its loader's record, a run must have stopped before it started the loader."""
    roles = [record.role for record in records]
    chain = ["extractor", *["mapper"] * roles.count("mapper"), "loader"]
    stopped_early = run.result != "COMPLETE" and not run.first_output
    return all(record.position == index for index, record in enumerate(records)) and (
        roles == chain or (roles == chain[:-1] and stopped_early)
    )


def _outlined(entry: CatalogStream) -> CatalogStream:
    unselected = {name: outline(schema) for name, schema in entry.unselected.items()}
    return replace(entry, schema=outline(entry.schema), unselected=unselected)


def _inline_maps(record: PluginRecord) -> InlineMaps | None:
    """Maps that could not be read may do anything."""
    maps = record.maps.get("meltano-map-transformer")
    if not record.may_rename and maps in (None, StreamMaps()):
        return None
    return InlineMaps([maps], record.declares_maps)


def _gaps(record: PluginRecord) -> list[Gap]:
    gaps = [Gap(*gap) for gap in record.gaps]
    if record.lost_nulls:
        gaps.append(lost_nulls(record.name, record.lost_nulls, "had no effect"))
    return gaps
