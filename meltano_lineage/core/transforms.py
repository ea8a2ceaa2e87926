"""A job after loading, such as a dbt model, a SQL statement or a chart. The store keeps these."""

from __future__ import annotations

from msgspec import Struct, field

from meltano_lineage.core.datasets import Dataset, Gap, Tag


class Transform(Struct, omit_defaults=True, kw_only=True):
    """Dataset names are as the database has them; the user's overrides apply as events are made."""

    name: str
    """The job's name."""
    integration: str
    kind: str
    """For the `jobType` facet, such as DBT and MODEL."""
    inputs: list[Dataset] = field(default_factory=list)
    """Each with every column that the outputs' origins name."""
    outputs: list[Dataset] = field(default_factory=list)
    sql: str | None = None
    """With its literals blanked."""
    description: str | None = None
    tags: list[Tag] = field(default_factory=list)
    location: str | None = None
    """Its file, from the project's root, and line."""
    learned: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    is_partial: bool = False
    """Its outputs may have more columns than it names."""

    def without_datasets(self) -> Transform:
        """What says that the job is gone."""
        return Transform(name=self.name, integration=self.integration, kind=self.kind)
