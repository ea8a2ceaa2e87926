"""What the snapshot keeps of a dbt project: each model's lineage, and its SQL without literals."""

from __future__ import annotations

from msgspec import Struct, field
from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Gap
from meltano_lineage.core.transforms import Transform
from meltano_lineage.recorder.dbt_records import ProfileOutput
from meltano_lineage.sources.dbt.artifacts import (
    ColumnConfig,
    DbtNode,
    DocumentedColumn,
    Manifest,
    NodeConfig,
)
from meltano_lineage.sources.dbt.increments import READS_ITSELF_ON_INCREMENTS
from meltano_lineage.sources.dbt.labels import labelling_part
from meltano_lineage.store.evidence.dbt import Assertion

COMPILE_FIX = "Run `dbt compile`, then plan again or take a new snapshot."
OUTDATED = Gap("It changed and no compiled manifest has that, so it was not judged.", COMPILE_FIX)
NEEDS_LITERALS = Gap(
    "Its inputs changed and its SQL cannot be read without its literals, so it was not judged.",
    COMPILE_FIX,
)


class KnownNode(Struct, omit_defaults=True):
    node: DbtNode
    lineage: Transform | None = None
    reads: str = ""
    """A digest of the columns that its inputs had. With others, its SQL is resolved again."""
    is_partial: bool = False
    """Its table has more columns than are listed."""
    is_outdated: bool = False
    """Its file has changed since the SQL that is known was compiled."""

    def __post_init__(self) -> None:
        if self.lineage and not self.lineage.outputs:
            raise ValueError("A node's lineage has no `outputs`")


class KnownDbt(Struct, omit_defaults=True, kw_only=True):
    adapter: str | None = None
    project: str | None = None
    verb: str | None = None
    profile: ProfileOutput | None = None
    cloned_profile: ProfileOutput | None = None
    """Where a clone, without variables, reads this, `profile` stands in for it."""
    files: dict[str, str] = field(default_factory=dict)
    """A digest of each file that is no node's own, such as YAML and macros."""
    nodes: dict[str, KnownNode] = field(default_factory=dict)
    exposures: dict[str, Transform] = field(default_factory=dict)
    assertions: list[Assertion] = field(default_factory=list)
    catalogued: dict[str, list[Column]] = field(default_factory=dict)
    """The columns that dbt's catalog gave a table in the last run that read or built it."""
    dated: list[str] = field(default_factory=list)
    """Those of `catalogued` that may have had other columns at the time of that run."""

    def __post_init__(self) -> None:
        if any(key != each.node.unique_id for key, each in self.nodes.items()):
            raise ValueError("A node is listed under another id than its `unique_id`")

    def tables(self) -> set[str]:
        """As `catalogued` names them."""
        return {each.node.relation.casefold() for each in self.nodes.values()}


class CompiledDbt(KnownDbt, kw_only=True):
    """With a manifest from disk, and its compiled SQL. Planning makes a `KnownDbt` of it."""

    manifest: Manifest


def without_code(node: DbtNode) -> DbtNode:
    """Only what names the node, documents it or shapes its table."""
    config, reads_itself = node.config, READS_ITSELF_ON_INCREMENTS.search(node.raw_code or "")
    kept = NodeConfig(config.materialized, tags=config.tags)
    if config.materialized == "incremental":
        kept = replace(
            kept, on_schema_change=config.on_schema_change, full_refresh=config.full_refresh
        )
    elif node.resource_type in ("seed", "snapshot"):
        key, time = _names(config.unique_key), _names(config.updated_at)
        kept = replace(config, meta=None, severity=None, unique_key=key, updated_at=time)
    return replace(
        node,
        raw_code=reads_itself and "is_incremental() {{ this }}",
        compiled_code=None,
        created_at=None,
        relation_name=None,
        access=None,
        config=kept,
        meta=labelling_part((node.source_meta or {}) | node.meta | (config.meta or {})),
        source_meta=None,
        columns={k: _labelled(v) for k, v in node.columns.items()},
    )


def _names(setting: object) -> object:
    """dbt also takes an expression for a column, and its literals may be data."""
    if isinstance(setting, list):
        return list(filter(_names, setting))
    return setting if isinstance(setting, str) and setting.isidentifier() else None


def _labelled(column: DocumentedColumn) -> DocumentedColumn:
    config = column.config or ColumnConfig()
    meta = labelling_part(column.meta | (config.meta or {}), column.name)
    return replace(column, meta=meta, config=ColumnConfig(config.tags) if config.tags else None)
