"""The Query Results data source: SQLite, in which `query_12` is the result of query 12."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.sources.bi.queries import Query
from meltano_lineage.sources.redash.data_sources import Connection
from meltano_lineage.sql.model import Session

TYPE = "results"
_NAMESPACE = "redash results"
CONNECTION = Connection("Query Results", Session("sqlite", _NAMESPACE))

_WITH_VALUES = re.compile(r"\bparam_(query_\w+?)_\{[^}]*\}?", re.IGNORECASE)
_TABLE = re.compile(r"(?<![^\W_])query_([0-9]{1,9})(?![^\W_])", re.IGNORECASE)


def mentioned_queries(sql: str) -> set[int]:
    """Also those that only a comment or an alias names."""
    return set(map(int, _TABLE.findall(sql)))


def without_values(sql: str) -> str:
    """`param_query_12_{state=paid}` runs query 12 with those values."""
    return _WITH_VALUES.sub(r"\1", sql)


class ResultTables:
    """The results of the queries that have been read so far."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._outputs: dict[str, Dataset] = {}
        self._columns: dict[tuple[str, str], str] = {}

    def add(self, number: int, output: Dataset, *, has_all_columns: bool) -> None:
        columns = {_in_sqlite(column.name): column for column in output.columns or ()}
        for table in (f"query_{number}", f"cached_query_{number}"):
            self._outputs[table] = output
            self._columns |= {(table, name.lower()): each.name for name, each in columns.items()}
            if has_all_columns:
                listed = [Column(name, column.type) for name, column in columns.items()]
                self._warehouse.add(Dataset(DatasetName(_NAMESPACE, table), listed))

    def resolved(self, query: Query) -> Query:
        """With the queries' own datasets and columns in place of SQLite's."""
        gaps = list(query.gaps)
        for table in (each.name.name for each in query.tables):
            if table.lower() not in self._outputs:
                reason = f"It reads {table}, which is deleted, hidden, excluded or reads it back."
                gaps.append(Gap(reason, "Check the name, and the groups of the key's user."))

        def mapped(origins: Iterable[Origin]) -> list[Origin]:
            found = []
            for origin in origins:
                table = origin.dataset.name.lower()
                if column := self._columns.get((table, origin.column.lower())):
                    found.append(replace(origin, dataset=self._outputs[table].name, column=column))
                elif table in self._outputs:
                    reason = f"Not all the columns that it reads of {table} are known."
                    gaps.append(Gap(reason, "Close that query's gaps, or give each an alias."))
            return list(dict.fromkeys(found))

        tables = (self._outputs.get(each.name.name.lower()) for each in query.tables)
        origins = {name: mapped(of) for name, of in query.origins.items()}
        rows = mapped(query.row_origins)
        return Query(query.sql, list(filter(None, tables)), origins, rows, gaps)


def _in_sqlite(column: str) -> str:
    return re.sub(r'[:."\s]', "_", column)
