"""The parts of manifest.json and run_results.json that lineage needs, for dbt 1.5 and later."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from msgspec import Struct, field

from meltano_lineage.core.debug import debug
from meltano_lineage.core.text import dotted
from meltano_lineage.project.documents import read_json

MAX_ARTIFACT_BYTES = 2**30
_RUN_AGAIN = "Run dbt 1.5 or later again, with lineage as the next step."
_Artifact = TypeVar("_Artifact")


class Metadata(Struct):
    generated_at: datetime
    invocation_id: str | None = None
    adapter_type: str | None = None
    project_name: str | None = None


class ColumnConfig(Struct, omit_defaults=True):
    tags: tuple[str, ...] | str = ()
    meta: dict[str, Any] | None = None


class DocumentedColumn(Struct, omit_defaults=True, gc=False):
    name: str
    description: str | None = None
    data_type: str | None = None
    quote: bool | None = None
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] = field(default_factory=dict)
    config: ColumnConfig | None = None

    def __post_init__(self) -> None:
        self.name = sys.intern(self.name)  # Models repeat each other's columns.


class NodeConfig(Struct, omit_defaults=True):
    """A key that dbt defines for one kind of node can hold anything on another."""

    materialized: str | None = None
    tags: Any = None
    meta: dict[str, Any] | None = None
    severity: Any = None
    # Incremental models
    on_schema_change: Any = None
    full_refresh: Any = None
    # Seeds
    delimiter: Any = None
    quote_columns: Any = None
    column_types: dict[str, Any] | None = None
    # Snapshots
    unique_key: Any = None
    updated_at: Any = None
    hard_deletes: Any = None
    snapshot_meta_column_names: dict[str, str | None] | None = None


class Dependencies(Struct, omit_defaults=True):
    nodes: list[str] = field(default_factory=list)


class Checksum(Struct):
    name: str = "none"
    checksum: str = ""


class GenericArguments(Struct):
    model: Any = None


class GenericTest(Struct):
    name: str
    kwargs: GenericArguments = field(default_factory=GenericArguments)


class DbtNode(Struct, omit_defaults=True, kw_only=True):
    """A model, seed, snapshot, source or test."""

    unique_id: str
    resource_type: str
    name: str
    """What `ref()` takes; for a source, the second argument of `source()`."""
    access: str | None = None
    group: str | None = None
    source_name: str | None = None
    package_name: str = ""
    version: str | int | float | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    """Quoted, as SQL names it."""
    original_file_path: str = ""
    created_at: float | None = None
    """When dbt last parsed it. Partial parsing keeps this while nothing that it uses changes."""
    checksum: Checksum | str | None = None
    language: str | None = None
    raw_code: str | None = None
    compiled_code: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] = field(default_factory=dict)
    source_meta: dict[str, Any] | None = None
    """Of the source that a table belongs to."""
    columns: dict[str, DocumentedColumn] = field(default_factory=dict)
    config: NodeConfig = field(default_factory=NodeConfig)
    depends_on: Dependencies = field(default_factory=Dependencies)
    # Tests
    test_metadata: GenericTest | None = None
    attached_node: str | None = None
    column_name: str | None = None
    model: str | None = None

    @property
    def table(self) -> str:
        return self.identifier or self.alias or self.name

    @property
    def relation(self) -> str:
        """The dataset's name, as openlineage-dbt spells it."""
        return dotted(self.database, self.schema, self.table)

    @property
    def file(self) -> str:
        """In its package. On Windows, dbt writes backslashes."""
        return PureWindowsPath(self.original_file_path).as_posix()

    @property
    def is_built(self) -> bool:
        return self.resource_type in ("model", "seed", "snapshot")

    @property
    def is_query(self) -> bool:
        return self.resource_type in ("model", "snapshot") and self.language != "python"

    @property
    def is_test(self) -> bool:
        return self.resource_type in ("test", "unit_test")

    @property
    def is_ephemeral(self) -> bool:
        return self.config.materialized == "ephemeral"

    def differs_from(self, file: bytes) -> bool:
        """Versions of dbt differ in whether they strip the file and change its line ends."""
        if not isinstance(parsed := self.checksum, Checksum) or parsed.name != "sha256":
            return False
        unix = file.replace(b"\r\n", b"\n")
        forms = (
            each
            for form in (unix, file, unix.replace(b"\n", b"\r\n"))
            for each in (form.strip(), form)
        )
        return all(hashlib.sha256(form).hexdigest() != parsed.checksum for form in forms)


class ExposureConfig(Struct):
    meta: dict[str, Any] | None = None


class Exposure(Struct):
    name: str
    original_file_path: str
    package_name: str = ""
    label: str | None = None
    description: str | None = None
    owner: Any = None
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] = field(default_factory=dict)
    config: ExposureConfig = field(default_factory=ExposureConfig)
    depends_on: Dependencies = field(default_factory=Dependencies)


class SemanticNode(Struct):
    """A metric or a semantic model."""

    depends_on: Dependencies = field(default_factory=Dependencies)


class Group(Struct):
    name: str
    owner: Any = None


class Manifest(Struct, dict=True):
    metadata: Metadata
    nodes: dict[str, DbtNode]
    sources: dict[str, DbtNode] = field(default_factory=dict)
    unit_tests: dict[str, DbtNode] = field(default_factory=dict)
    exposures: dict[str, Exposure] = field(default_factory=dict)
    metrics: dict[str, SemanticNode] = field(default_factory=dict)
    semantic_models: dict[str, SemanticNode] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)

    @cached_property
    def by_id(self) -> dict[str, DbtNode]:
        return self.nodes | self.sources | self.unit_tests

    def parents(self, node: DbtNode | Exposure) -> list[DbtNode]:
        """The relations that a node declares, through any ephemeral models and metrics."""
        queue = list(dict.fromkeys(node.depends_on.nodes))
        seen, parents = set(queue), []
        for unique_id in queue:
            parent = self.by_id.get(unique_id)
            semantic = self.metrics.get(unique_id) or self.semantic_models.get(unique_id)
            if between := parent if parent and parent.is_ephemeral else semantic:
                queue += [i for i in dict.fromkeys(between.depends_on.nodes) if i not in seen]
                seen.update(between.depends_on.nodes)
            elif parent and (parent.is_built or parent.resource_type == "source"):
                parents.append(parent)
        return parents

    def in_order(self, nodes: Iterable[DbtNode]) -> list[DbtNode]:
        """Each after those that it reads, in an order that does not depend on dbt's threads."""
        given = {node.unique_id: node for node in nodes}
        graph = {i: [p.unique_id for p in self.parents(given[i])] for i in sorted(given)}
        return [given[i] for i in TopologicalSorter(graph).static_order() if i in given]


class Timing(Struct):
    started_at: datetime | None = None
    completed_at: datetime | None = None


class Response(Struct):
    code: Any = None
    rows_affected: Any = None


class NodeResult(Struct):
    """Without `message`, which holds the database's error text."""

    unique_id: str
    status: str
    timing: list[Timing] = field(default_factory=list)
    adapter_response: Response = field(default_factory=Response)
    compiled_code: str | None = None


class Arguments(Struct):
    which: str | None = None
    target: str | None = None
    full_refresh: Any = None


class RunResults(Struct):
    metadata: Metadata
    results: list[NodeResult]
    args: Arguments = field(default_factory=Arguments)


def read_artifact(path: Path, shape: type[_Artifact], fix: str = _RUN_AGAIN) -> _Artifact | None:
    debug("dbt artifact", path=str(path), exists=(exists := path.is_file()))
    return read_json(path, shape, fix, MAX_ARTIFACT_BYTES) if exists else None
