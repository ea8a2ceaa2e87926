"""Calls the SQL analyser with tables given as plain data."""

from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.sql.model import Session
from meltano_lineage.sql.script import analyse_script


def analyse(sql, dialect="postgres", tables=None, target="out", **defaults):
    """`tables` maps names to lists of columns, or of their names."""
    warehouse = Warehouse(
        Dataset(
            DatasetName("db", name),
            [Column(column, "any") if isinstance(column, str) else column for column in columns],
        )
        for name, columns in (tables or {}).items()
    )

    def lookup(name, ignore_case):
        return warehouse.find(
            DatasetName("db", name) if isinstance(name, str) else name, ignore_case=ignore_case
        )

    return analyse_script(sql, Session(dialect, "db", **defaults), lookup, target)
