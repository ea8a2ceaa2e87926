"""What the runs of one pipeline or dbt plugin have filled. It outlives those runs."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from meltano_lineage.core.datasets import Dataset, DatasetName, Origin


class StreamEnds(Struct, frozen=True, omit_defaults=True):
    """What the user's name overrides go by. Each plugin is its name and its package."""

    extractor: tuple[str, str]
    stream: str
    loader: tuple[str, str]
    received: str
    """The stream's name at the loader."""
    api: str | None = None
    """For an API's stream: its namespace without the account."""


class FilledTable(Struct, omit_defaults=True):
    job: str
    """The stream's or the model's."""
    table: Dataset
    """With every column that it still has, in their order. Names are before any override."""
    ends: StreamEnds | None = None
    left_columns: list[str] = field(default_factory=list)
    is_left: bool = False
    """The job no longer fills any of it."""
    is_replaced: bool = False
    """Each run makes it anew."""
    is_doubtful: bool = False
    """Every run that filled it had a gap, so it may not exist under this name."""
    earlier_origins: dict[str, list[Origin]] = field(default_factory=dict)
    """By column: what its older rows may hold and its newer ones do not, such as a clear value."""

    def keep_only(self, columns: list[str]) -> Dataset:
        """The table with these columns alone."""
        table, kept = self.table, set(columns)
        return replace(
            table,
            columns=[column for column in table.columns or () if column.name in kept],
            origins={name: origins for name, origins in table.origins.items() if name in kept},
        )


class FilledTables(Struct, omit_defaults=True):
    tables: list[FilledTable] = field(default_factory=list)
    ended: dict[str, datetime] = field(default_factory=dict)
    """The jobs that have left the project, each with the start of the run that showed it."""
    dropped: list[DatasetName] = field(default_factory=list)
    """The tables that the user says are gone."""
    nodes: dict[str, list[str]] = field(default_factory=dict)
    """The jobs of each dbt node."""
    plugin: str | None = None
    """The dbt plugin."""
    environment: str | None = None
    latest: datetime | None = None
    """The start of the latest run that is accounted for."""

    def left_behind(self) -> FilledTables:
        """Only what is no longer filled."""
        tables = [t for t in self.tables if t.is_left or t.left_columns or t.earlier_origins]
        return replace(self, tables=tables, nodes={}, latest=None)

    def note_filled(self, job: str, table: DatasetName | None = None) -> None:
        self.ended.pop(job, None)
        if table in self.dropped:
            self.dropped.remove(table)
