"""What the log says about a run."""

from __future__ import annotations

import hashlib
import os
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.core.urls import without_tokens
from meltano_lineage.protocol import StreamDataset, StreamMapping
from meltano_lineage.recorder.block_records import LaterBlock

Result = Literal["RUNNING", "COMPLETE", "FAIL", "ABORT"]


def digest_of(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:32]


class Shared(Struct, dict=True, omit_defaults=True):
    """Evidence that is stored once for all the runs that have it."""

    @cached_property
    def digest(self) -> str:
        return digest_of(msgspec.json.encode(self))


class LogPosition(Struct, frozen=True):
    file: str
    line: int

    def __str__(self) -> str:
        return self.file if self == PLANNED else f"{without_tokens(self.file)}, line {self.line}"


PLANNED = LogPosition("none: the run is only planned", 0)


def from_root(position: LogPosition, root: Path) -> LogPosition:
    """A log inside the project is named by its path there, which is the same on every machine."""
    return LogPosition(position.file.removeprefix(f"{root}{os.sep}"), position.line)


class Failure(Struct, frozen=True, omit_defaults=True):
    """Why a run did not complete, in our own words: the log's error text holds row data."""

    cause: str
    position: LogPosition
    plugin: str | None = None
    exit_code: int | None = None
    exception: str | None = None


class StreamActivity(Struct, omit_defaults=True, gc=False):
    """What one plugin logged about one stream."""

    metrics: dict[str, int | float] = field(default_factory=dict)
    """Counters and timers, summed. `record_count` is absent where no count was logged."""
    schema: JsonSchema | None = None
    """The outline of the last SCHEMA message, which Meltano logs at DEBUG."""
    tagged: tuple[str, ...] = ()
    """The endpoint, or the database and table, where metrics name these and no stream."""
    from_change_log: bool = False
    vanished: bool = False
    """The tap said that the table no longer exists."""


class LoggedLoad(Struct, frozen=True, omit_defaults=True):
    """A table or file that the loader named, unquoted, with the rows that it reported in all."""

    database: str | None = None
    schema: str | None = None
    table: str | None = None
    path: str | None = None
    rows: int | None = None
    stream: str | None = None
    """Whose file it is, where the loader said so."""


class LoggedColumns(Struct, frozen=True, omit_defaults=True, gc=False):
    """Column names that a plugin logged for a stream or a table, or for neither."""

    kind: Literal["all", "added", "missing"]
    names: tuple[str, ...]
    stream: str | None = None
    table: tuple[str, ...] = ()
    """The parts of its qualified name."""
    earlier: bool = False
    """An earlier run logged them, with the same catalog and config."""


class LoggedHop(Struct, omit_defaults=True):
    """What one mapper process said in its lineage lines."""

    position: int
    mapper: str
    mapping: str | None = None
    streams: dict[str, list[StreamMapping]] = field(default_factory=dict)
    read: dict[str, int] = field(default_factory=dict)
    written: dict[str, dict[str, int]] = field(default_factory=dict)
    """By input stream, then by output."""


class PipelineRun(Struct, omit_defaults=True, kw_only=True):
    id: str
    """A UUID derived from the run's first log line."""
    started: datetime
    ended: datetime | None = None
    result: Result = "RUNNING"
    failure: Failure | None = None
    position: LogPosition
    command: Literal["run", "el"] = "run"
    meltano_run_id: str | None = None
    state_id: str | None = None
    state_id_suffix: str | None = None
    environment: str | None = None
    disputed_environments: list[str | None] = field(default_factory=list)
    """Those of the processes that started together with this one, if they differ."""
    extractor: str | None = None
    loader: str | None = None
    records: list[str] = field(default_factory=list)
    """The recorder's JSON for each plugin. Once the run is stored, its setup has their content."""
    first_output: datetime | None = None
    catalog_cached: bool = False
    """Meltano reused the catalog of an earlier discovery."""
    catalog_discovered: datetime | None = None
    mappers: list[str] = field(default_factory=list)
    """Names of the mapper plugins that logged, in order of first appearance."""
    mappings: list[str] = field(default_factory=list)
    """Names of the mappings, in order. Meltano logs them only at DEBUG."""
    processes: dict[str, int] = field(default_factory=dict)
    """How often each mapper ran, where its own log shows that."""
    announced: dict[str, int] = field(default_factory=dict)
    """How many of each mapper's processes promised lineage lines."""
    hops: list[LoggedHop] = field(default_factory=list)
    """In the order of the chain."""
    sources: dict[str, StreamDataset] = field(default_factory=dict)
    targets: dict[str, StreamDataset] = field(default_factory=dict)
    """The datasets that the extractor's and the loader's lineage lines name, by stream."""
    extracted: dict[str, StreamActivity] = field(default_factory=dict)
    """By the stream id that the tap used."""
    loaded: dict[str, StreamActivity] = field(default_factory=dict)
    """By the stream name that the loader saw."""
    loads: list[LoggedLoad] = field(default_factory=list)
    columns_read: list[LoggedColumns] = field(default_factory=list)
    columns_written: list[LoggedColumns] = field(default_factory=list)
    reconciled: bool = False
    """False in store format 1, which lacks the evidence to check a run against its log."""
    versions: dict[str, str] = field(default_factory=dict)
    """The versions that the extractor and the loader logged, by role."""
    not_started: list[LaterBlock] = field(default_factory=list)
    """The blocks that would have followed, had it completed."""
    last_logged: datetime | None = None
    """Only while it is running."""

    @property
    def possible_environments(self) -> list[str | None]:
        return [self.environment] if self.environment else self.disputed_environments or [None]
