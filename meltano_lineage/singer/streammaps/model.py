"""A stream map config, analysed. The store keeps these."""

from __future__ import annotations

from msgspec import Struct, field

from meltano_lineage.core.datasets import JsonSchema, SourceKind
from meltano_lineage.errors import SetupError


class StreamMapError(SetupError):
    """The config cannot be run."""


class Read(Struct, frozen=True):
    """A column that an expression reads, if the stream has it. None stands for every column."""

    column: str | None
    kind: SourceKind


class Expression(Struct, frozen=True, omit_defaults=True):
    text: str
    """With its string literals blanked."""
    reads: list[Read] = field(default_factory=list)
    declared: JsonSchema | None = None
    """The type that the SDK gives it by its spelling."""
    in_place: bool = False
    """It edits a column if there is one, and adds none."""


class StreamMap(Struct, frozen=True, omit_defaults=True):
    """One key of `stream_maps`."""

    key: str
    removes: bool = False
    source: str | None = None
    alias: str | None = None
    columns: dict[str, Expression | None] = field(default_factory=dict)
    """In config order. None drops the column."""
    filter: Expression | None = None
    drops_others: bool = False

    @property
    def dropped(self) -> list[str]:
        return [name for name, expression in self.columns.items() if expression is None]


class Flattening(Struct, frozen=True):
    max_depth: int
    separator: str
    max_key_length: int


class StreamMaps(Struct, frozen=True, omit_defaults=True):
    entries: list[StreamMap] = field(default_factory=list)
    removes_others: bool = False
    flattening: Flattening | None = None
