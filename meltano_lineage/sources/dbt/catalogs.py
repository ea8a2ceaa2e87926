"""catalog.json: the columns that the database had when `dbt docs generate` ran.

Only names and kinds of type are read. Statistics, comments and owners are not even decoded.
"""

from __future__ import annotations

import re
import sys
from datetime import datetime
from functools import cache, cached_property

from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Gap
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.text import counted, dotted
from meltano_lineage.logs.lines import utc
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest, Metadata
from meltano_lineage.sql import Statement

_LITERALS = re.compile("'.*'", re.DOTALL)


class _Column(Struct, gc=False):
    name: str
    index: float
    type: str = ""

    def __post_init__(self) -> None:
        self.name = sys.intern(self.name)
        self.type = sys.intern(_LITERALS.sub("''", self.type))  # An enum's values.


class _Relation(Struct):
    name: str
    schema: str | None = None
    database: str | None = None


class _Table(Struct):
    metadata: _Relation
    columns: dict[str, _Column]


class DbtCatalog(Struct, dict=True):
    metadata: Metadata
    nodes: dict[str, _Table]
    sources: dict[str, _Table]

    @property
    def written(self) -> datetime:
        return utc(self.metadata.generated_at)

    def of_sources(self) -> DbtCatalog:
        """Without the models, since a pivot names columns after values."""
        return DbtCatalog(self.metadata, {}, self.sources)

    def misplaces(self, manifest: Manifest) -> bool:
        """It has one of the manifest's models in another schema, as another target would."""
        return any(
            dotted(node.database, node.schema).casefold()
            != dotted(table.metadata.database, table.metadata.schema).casefold()
            for unique_id, table in self.nodes.items()
            if (node := manifest.nodes.get(unique_id))
        )

    def has(self, node: DbtNode) -> bool:
        """By the table's whole name: under another target, the same node is another table."""
        return node.relation.casefold() in self._tables

    def columns_of(self, node: DbtNode, dialect: str) -> list[Column] | None:
        """In the table's order. BigQuery also lists each field of a record, as `column.field`."""
        if not (table := self._tables.get(node.relation.casefold())):
            return None
        return [
            Column(column.name, _kind_of_type(column.type, dialect))
            for column in sorted(table.columns.values(), key=lambda column: column.index)
            if not (dialect == "bigquery" and "." in column.name)
        ]

    @cached_property
    def _tables(self) -> dict[str, _Table]:
        return {
            dotted(name.database, name.schema, name.name).casefold(): table
            for table in (*self.nodes.values(), *self.sources.values())
            if table.columns and (name := table.metadata)
        }


def as_catalogued(found: Statement, node: DbtNode, held: list[Column]) -> Statement:
    """A node's lineage, checked against the columns that its table `held` after it was built."""
    output = found.output
    if output is None:
        return found
    names = {column.name.casefold() for column in held}
    kept = [column for column in output.columns or () if column.name.casefold() in names]
    gaps, fix = list(found.gaps), "Build it again, and run `dbt docs generate` right after."
    if absent := [c.name for c in output.columns or () if c.name.casefold() not in names]:
        gaps.append(Gap(f"By dbt's catalog, {node.name} lacks {', '.join(absent)}.", fix))
    # They are not named, since a pivot names columns after values.
    if (more := len(held) - len(kept)) > 0 and found.defines_output:
        reason = f"By dbt's catalog, {node.name} has {counted(more, 'more column')} than its SQL."
        gaps.append(Gap(reason, fix))
    origins = {name: of for name, of in output.origins.items() if name.casefold() in names}
    checked = replace(output, columns=kept or None, origins=origins)
    is_whole = found.defines_output and not more
    return replace(found, output=checked, gaps=gaps, defines_output=is_whole)


@cache
def _kind_of_type(written: str, dialect: str) -> str:
    from sqlglot import exp

    from meltano_lineage.sql.types import declared_type

    try:
        return declared_type(exp.DataType.build(written, dialect=dialect))
    except Exception:  # A type, or a dialect, that sqlglot does not know.
        return UNTYPED
