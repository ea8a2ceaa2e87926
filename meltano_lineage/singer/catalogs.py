"""A stream as a tap's catalog describes it."""

from __future__ import annotations

from dataclasses import dataclass, field

from meltano_lineage.core.kinds import JsonSchema


@dataclass(frozen=True)
class CatalogStream:
    id: str
    stream: str | None = None
    table_name: str | None = None
    schema_name: str | None = None
    database_name: str | None = None
    selected: bool = True
    keys: list[str] = field(default_factory=list)
    schema: JsonSchema = field(default_factory=dict)
    unselected: dict[str, JsonSchema] = field(default_factory=dict)
    """The top-level columns that selection removed. Some taps load them anyway."""
