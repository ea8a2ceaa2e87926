"""Table and column names that are typed in options and settings, as the database stores them.

They are read as SQL reads them. A name that is quoted in the SQL counts as quoted here too.
"""

from __future__ import annotations

import re

from sqlglot import exp

from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.errors import UsageError
from meltano_lineage.sql.context import Context
from meltano_lineage.sql.dialects import rules_for
from meltano_lineage.sql.model import Session

_PART = re.compile(r'"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|([^.]+)')


def stored_name(typed: str, dialect: str, sql: str = "") -> str:
    return ".".join(map(rules_for(dialect).stored, _identifiers(typed, sql)))


def target_name(typed: str, session: Session, sql: str) -> str:
    """The table that `CREATE TABLE <typed>` would make."""
    parts = _identifiers(typed, sql)
    if not 1 <= len(parts) <= 3:
        raise UsageError(
            f"The target `{typed}` is not a table's name.", "Write it as schema.table."
        )
    table = exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))
    return Context(rules_for(session.dialect), session, lambda *_: None, "").created(table).name


def stored_table(table: Dataset, dialect: str, sql: str) -> Dataset:
    """A table whose name is already as stored has its columns as stored, too."""
    name = stored_name(table.name.name, dialect, sql)
    if name == table.name.name:
        return table
    columns = [Column(stored_name(c.name, dialect, sql), c.type) for c in table.columns or ()]
    return Dataset(DatasetName(table.name.namespace, name), columns)


def _identifiers(typed: str, sql: str) -> list[exp.Identifier]:
    identifiers = []
    for double, back, square, plain in _PART.findall(typed.strip()):
        quoted = not plain or f'"{plain}"' in sql
        # BigQuery quotes a whole path at once.
        names = back.split(".") if back else [double or square or plain]
        identifiers += [exp.Identifier(this=name, quoted=quoted) for name in names]
    return identifiers
