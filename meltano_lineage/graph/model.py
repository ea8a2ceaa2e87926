"""The parts of the graph."""

from __future__ import annotations

from datetime import datetime
from functools import cached_property
from typing import Annotated

from msgspec import Meta, Struct, field

from meltano_lineage.core.datasets import EXPOSURE, Column, DatasetName, Gap
from meltano_lineage.core.kinds import VALUE_KINDS, EdgeKind

DISPLAY_TYPES = ("CHART", "DASHBOARD", EXPOSURE)
"""No query reads these, so a change to one breaks nothing."""

JobKey = tuple[str, str]
"""A job's namespace and name."""


class Node(Struct, frozen=True, gc=False):
    """A column, or with no `field` a whole dataset."""

    namespace: str
    name: str
    field: str | None = None

    def __str__(self) -> str:
        return self.name if self.field is None else f"{self.name}.{self.field}"

    @property
    def dataset(self) -> DatasetName:
        return DatasetName(self.namespace, self.name)

    @property
    def qualified(self) -> str:
        return f"{self.namespace}/{str(self).removeprefix('/')}"

    @classmethod
    def of(cls, dataset: DatasetName, column: str | None = None) -> Node:
        return cls(dataset.namespace, dataset.name, column)


class Edge(Struct, frozen=True, gc=False):
    """`feeds` joins two datasets. A column that decides a dataset's rows points at the dataset."""

    source: Node
    target: Node
    job: str
    kind: EdgeKind
    expression: str | None = None
    location: str | None = None
    """The file and line of the job's code."""
    learned_from: tuple[str, ...] = ()
    left_behind: bool = False
    """The job no longer fills the target, which still holds what it was given."""
    counts: bool = False
    """It is `aggregated`, and only counts the source."""

    @property
    def carries_values(self) -> bool:
        """Whether the target holds the source's values in any form, masked or not."""
        return self.kind in VALUE_KINDS and not self.counts


class Stop(Struct, frozen=True):
    """A job at which a walk ends: it does not pass a column on, or a `gap` leaves that open."""

    job: str
    reason: str
    gap: Gap | None = None


class DatasetInfo(Struct, dict=True):
    name: DatasetName
    columns: list[Column] | None
    """As its writers declare them, else as its readers do. None where nobody does."""
    labels: dict[str | None, dict[str, str]]
    """By column; None for the dataset's own."""
    description: str | None = None
    type: str | None = None
    """Such as CHART or DASHBOARD, where an event says so."""
    owners: list[str] = field(default_factory=list)

    @cached_property
    def types(self) -> dict[str, str]:
        return {column.name: column.type for column in self.columns or ()}


class NamedTable(Struct, frozen=True):
    namespace: str
    name: str
    test: str | None = None

    @property
    def dataset(self) -> DatasetName:
        return DatasetName(self.namespace, self.name)


class UnstartedBlock(Struct, frozen=True):
    job: str
    tables: tuple[NamedTable, ...] = ()


class BlockFacet(Struct, frozen=True, rename="camel"):
    """What a pipeline or a dbt command says of itself. A failed one may not name its plugins."""

    environment: str | None = None
    extractor: str | None = None
    loader: str | None = None
    plugin: str | None = None
    command: str | None = None
    is_planned: bool = False
    every_stream: bool = False
    filtered_out: frozenset[str] = frozenset()
    plugin_removed: bool = False
    unbuilt: tuple[NamedTable, ...] = ()
    not_started: tuple[UnstartedBlock, ...] = ()
    removed_tests: tuple[NamedTable, ...] = ()
    last_alive: Annotated[datetime, Meta(tz=True)] | None = None
    heartbeat_stopped: bool | None = None
    """None where there is no heartbeat to read."""


class DataTest(Struct, frozen=True):
    """The result of one test. One that only warns has not failed."""

    dataset: DatasetName
    name: str
    has_failed: bool


class RunSummary(Struct):
    id: str
    job: str
    started: datetime
    ended: datetime | None = None
    result: str = "RUNNING"
    parent: str | None = None
    """The id of the run that it is part of."""
    rows_read: int | None = None
    rows_written: int | None = None
    error: str | None = None
    gaps: list[Gap] = field(default_factory=list)
    outputs: list[DatasetName] = field(default_factory=list)
    is_job_gone: bool = False
    """Its job has since left the project, so its failure and its gaps no longer count."""
    namespace: str = ""
    """Its job's. Two projects may have jobs of one name."""
    kind: str | None = None
    """Its job's type, such as PIPELINE, STREAM or MODEL."""
    inputs: list[DatasetName] = field(default_factory=list)
    rows: dict[DatasetName, int] = field(default_factory=dict)
    """Written to each output that has a count."""
    tests: list[DataTest] = field(default_factory=list)
    block: BlockFacet | None = None
    """For a pipeline or a dbt command."""

    @property
    def job_key(self) -> JobKey:
        return self.namespace, self.job

    @property
    def last_seen(self) -> datetime:
        return self.ended or (self.block and self.block.last_alive) or self.started

    @property
    def has_failed(self) -> bool:
        return self.result in ("FAIL", "ABORT")
