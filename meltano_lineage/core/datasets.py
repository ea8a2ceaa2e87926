"""The words that every part shares: datasets, their columns, and gaps in what we know."""

from __future__ import annotations

from msgspec import Struct, field

from meltano_lineage.core.kinds import Kind
from meltano_lineage.errors import LineageError

EXPOSURE = "EXPOSURE"
"""The type of a dbt exposure's job and dataset. It depends on whole tables."""


class DatasetName(Struct, frozen=True, order=True, gc=False):
    """A dataset's identity in OpenLineage."""

    namespace: str
    name: str


class Column(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    type: str
    description: str | None = None


class Origin(Struct, frozen=True, omit_defaults=True, gc=False):
    """An upstream column, and how it reaches a column or the rows of a dataset."""

    dataset: DatasetName
    column: str
    kind: Kind = "IDENTITY"
    masked: bool = False
    expression: str | None = None


class Tag(Struct, frozen=True):
    key: str
    value: str
    column: str | None = None
    """A field inside a column is `column.field`."""

    @classmethod
    def of(cls, key: str, value: object, column: str | None = None) -> Tag:
        return cls(key, str(value).lower() if isinstance(value, bool) else str(value), column)


class Dataset(Struct, omit_defaults=True):
    """A dataset as one job sees it. `columns` is None where they are not known."""

    name: DatasetName
    columns: list[Column] | None = None
    origins: dict[str, list[Origin]] = field(default_factory=dict)
    """By column name."""
    row_origins: list[Origin] = field(default_factory=list)
    """Columns that decide which rows there are: filters, joins, grouping."""
    tags: list[Tag] = field(default_factory=list)
    description: str | None = None
    type: str | None = None
    """OpenLineage's dataset type, such as VIEW or DASHBOARD."""
    owners: list[str] = field(default_factory=list)


class Gap(Struct, frozen=True, order=True):
    """Something left out because the evidence does not prove it, and how to close it."""

    reason: str
    fix: str

    @classmethod
    def of(cls, error: LineageError) -> Gap:
        """An error that costs only a part of the lineage."""
        return cls(error.reason, error.fix)

    def __str__(self) -> str:
        return f"{self.reason} {self.fix}"
