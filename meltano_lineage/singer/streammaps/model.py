"""A stream map config, analysed. The recorder logs these, and the store keeps them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, get_args

from meltano_lineage.core.kinds import JsonSchema, SourceKind
from meltano_lineage.errors import SetupError

MapperKind = Literal["meltano-map-transformer", "transform-field"]
MAPPER_KINDS: tuple[MapperKind, ...] = get_args(MapperKind)


class StreamMapError(SetupError):
    """The config cannot be run."""


@dataclass(frozen=True)
class Read:
    """A column that an expression reads, if the stream has it. None stands for every column."""

    column: str | None
    kind: SourceKind


@dataclass(frozen=True)
class Expression:
    text: str
    """With its literals blanked."""
    reads: list[Read] = field(default_factory=list)
    declared: JsonSchema | None = None
    """The type that the SDK gives it by its spelling."""
    in_place: bool = False
    """It edits a column if there is one, and adds none."""


@dataclass(frozen=True)
class StreamMap:
    """One key of `stream_maps`."""

    key: str
    removes: bool = False
    source: str | None = None
    alias: str | None = None
    columns: dict[str, Expression | None] = field(default_factory=dict)
    """In config order. None drops the column."""
    filter: Expression | None = None
    drops_others: bool = False
    keys: list[str] = field(default_factory=list)
    """Its `__key_properties__`."""

    @property
    def dropped(self) -> list[str]:
        return [name for name, expression in self.columns.items() if expression is None]


@dataclass(frozen=True)
class Flattening:
    max_depth: int
    separator: str
    max_key_length: int


@dataclass(frozen=True)
class StreamMaps:
    entries: list[StreamMap] = field(default_factory=list)
    removes_others: bool = False
    flattening: Flattening | None = None
