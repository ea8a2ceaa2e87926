"""What is kept of one dbt command, before the next one overwrites its artifacts."""

from __future__ import annotations

from datetime import datetime
from functools import cached_property

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, DatasetName, Gap
from meltano_lineage.core.text import dotted
from meltano_lineage.core.transforms import Transform
from meltano_lineage.events.parents import Parent
from meltano_lineage.recorder.block_records import DbtSelection, LaterBlock
from meltano_lineage.store.evidence.runs import LogPosition, Result, Shared, digest_of


class NodeRun(Struct, omit_defaults=True):
    """A model, seed or snapshot that dbt built or failed to build."""

    node: str
    started: datetime
    ended: datetime
    result: Result
    rows: int | None = None


class Assertion(Struct, omit_defaults=True):
    """The result of one test."""

    dataset: DatasetName
    name: str
    assertion: str
    success: bool
    column: str | None = None
    severity: str | None = None
    id: str | None = None
    """A digest of dbt's unique id."""
    node: str | None = None
    """The unique id of the model or source that it tests."""
    job: str | None = None
    """The name of the job of that node's tests. Store format 1 has none."""

    @property
    def is_failure(self) -> bool:
        return not self.success and self.severity != "warn"


class DbtRun(Struct, omit_defaults=True, kw_only=True):
    id: str
    started: datetime
    ended: datetime
    result: Result
    position: LogPosition
    environment: str | None = None
    meltano_run_id: str | None = None
    plugin: str
    verb: str | None = None
    """`run`, `build`, `test` and so on."""
    invocation_id: str | None = None
    """dbt's own, from the results that were read."""
    nodes: list[NodeRun] = field(default_factory=list)
    assertions: list[Assertion] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    selection: DbtSelection | None = None
    """None without a record."""
    skipped: list[DatasetName] = field(default_factory=list)
    is_cut_short: bool = False
    """It ended before dbt said what became of each node that it was to build."""
    removed_tests: list[Assertion] = field(default_factory=list)
    """Those that had failed, and that its manifest no longer has."""
    not_started: list[LaterBlock] = field(default_factory=list)
    """The blocks that would have followed, had it completed."""


class DbtSetup(Shared):
    nodes: dict[str, Transform] = field(default_factory=dict)
    """By dbt's unique id: those that the command ran, and the manifest's exposures."""
    node_digests: dict[str, str] = field(default_factory=dict)
    """In the store, in place of `nodes`, which have a table of their own."""
    partial: list[str] = field(default_factory=list)
    """The nodes whose outputs have more columns than are listed, so no `*` may rely on them."""
    manifest_nodes: list[str] | None = None
    """Every node of the command's manifest that has a table. None if no manifest is proven."""
    catalogued: dict[str, list[Column]] = field(default_factory=dict)
    """The columns that only dbt's catalog gave, by the table's name in lower case."""
    dated: list[str] = field(default_factory=list)
    """Those of `catalogued` that may have had other columns at the time of the build."""

    @cached_property
    def without_nodes(self) -> DbtSetup:
        digests = {name: digest_of(msgspec.json.encode(node)) for name, node in self.nodes.items()}
        return replace(self, nodes={}, node_digests=digests)

    @cached_property
    def digest(self) -> str:
        """Node by node, so that a large project is never in memory as one text."""
        return digest_of(msgspec.json.encode(self.without_nodes))


class DbtEvidence(Struct):
    run: DbtRun
    setup: DbtSetup
    parent: Parent | None = None
    source = "dbt"

    @property
    def job(self) -> str:
        run = self.run
        return dotted(run.environment, run.plugin, run.verb)

    @property
    def plugins(self) -> tuple[str | None, ...]:
        return (self.run.plugin,)

    @property
    def parts(self) -> list[str]:
        """What this run brought up to date."""
        return [node.node for node in self.run.nodes if node.result == "COMPLETE"]

    @property
    def verdicts(self) -> list[str]:
        """What it has the last word on, whatever its result."""
        run = self.run
        tables = [table.name for node in run.nodes for table in self.setup.nodes[node.node].outputs]
        return [
            *(table.name for table in tables + run.skipped),
            *(f"{test.dataset.name} {test.name}" for test in run.assertions + run.removed_tests),
            *map(repr, run.not_started),
            *[repr(run.selection)] * run.is_cut_short,
        ]
