"""The columns that a source is shown to have, because SQL that the database accepted names them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from meltano_lineage.core.datasets import Dataset
from meltano_lineage.errors import UsageError
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest
from meltano_lineage.sources.dbt.outcomes import NodeOutcome
from meltano_lineage.sql import Analyser, Session, Statement

_NO_TABLES = "unknown"
"""In this namespace no table's columns are known, so a statement lists only those that it names."""


class ProvenColumns:
    def __init__(
        self, outcomes: Iterable[NodeOutcome], manifest: Manifest, analyser: Analyser, dialect: str
    ) -> None:
        self._built = (each for each in outcomes if each.status == "success")
        self._manifest, self._analyser, self._dialect = manifest, analyser, dialect

    def of(self, table: DbtNode) -> Iterator[str]:
        """By its readers, and by the readers of each model that passes it on with a `*`."""
        waiting: list[tuple[DbtNode, set[str]]] = [(table, set())]
        while waiting:
            table, added = waiting.pop()
            for reader, found, read in self._readings(table):
                yield from (c.name for c in read.columns or () if c.name.casefold() not in added)
                if found.output and found.rest_from == read.name and _is_remade(reader):
                    own = {column.name.casefold() for column in found.output.columns or ()}
                    waiting.append((reader, added | own))

    def _readings(self, table: DbtNode) -> Iterator[tuple[DbtNode, Statement, Dataset]]:
        for reader, sql in self._readers.get(table.unique_id, {}).values():
            session = Session(self._dialect, _NO_TABLES, reader.database)
            with suppress(UsageError):  # The dialect cannot be read, which the model's gap says.
                for found in self._analyser.analyse(sql, session, reader.relation)[-1:]:
                    for read in found.inputs:
                        if read.name.name.casefold() == table.relation.casefold():
                            yield reader, found, read

    @cached_property
    def _readers(self) -> dict[str, dict[str, tuple[DbtNode, str]]]:
        """By the ids of a table and of its reader."""
        readers: dict[str, dict[str, tuple[DbtNode, str]]] = defaultdict(dict)
        for each in self._built:
            if each.node.is_built and each.node.is_query and each.sql:
                for parent in self._manifest.parents(each.node):
                    readers[parent.unique_id][each.node.unique_id] = each.node, each.sql
        return readers


def _is_remade(node: DbtNode) -> bool:
    """Other kinds of table keep columns that their query no longer gives."""
    return node.config.materialized in (None, "view", "table", "materialized_view")
