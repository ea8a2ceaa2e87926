"""The columns that dbt adds to a snapshot's query."""

from __future__ import annotations

from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, Origin
from meltano_lineage.core.kinds import DIRECT_KINDS, Kind
from meltano_lineage.sources.dbt.artifacts import NodeConfig


def with_history(table: Dataset, config: NodeConfig, *, upper: bool) -> Dataset:
    """A key or time that is an expression, not a column, gives these columns no origin."""
    by_name = {name.casefold(): origins for name, origins in table.origins.items()}

    def origins_of(columns: object, kind: Kind | None = None) -> list[Origin]:
        return [
            replace(origin, kind=kind or origin.kind, masked=origin.masked or bool(kind))
            for column in (columns if isinstance(columns, list) else [columns])
            for origin in by_name.get(str(column).casefold(), [])
            if columns and origin.kind in DIRECT_KINDS
        ]

    hashed = origins_of(config.unique_key, "TRANSFORMATION")
    hashed += origins_of(config.updated_at, "TRANSFORMATION")
    updated = origins_of(config.updated_at)
    added = {
        "dbt_scd_id": ("string", list(dict.fromkeys(hashed))),
        "dbt_updated_at": ("date-time", updated),
        "dbt_valid_from": ("date-time", updated),
        "dbt_valid_to": ("date-time", updated),
    }
    if config.hard_deletes == "new_record":
        added["dbt_is_deleted"] = ("string", [])
    columns, origins = list(table.columns or ()), dict(table.origins)
    for usual, (data_type, sources) in added.items():
        name = (config.snapshot_meta_column_names or {}).get(usual) or usual
        columns.append(Column(name.upper() if upper else name, data_type))
        if sources:
            origins[columns[-1].name] = sources
    return replace(table, columns=columns, origins=origins)
