"""The lineage of a statement that loads a table from files, or writes a query to them."""

from __future__ import annotations

from sqlglot import exp

from meltano_lineage.sql.context import Context, Write
from meltano_lineage.sql.locations import locate
from meltano_lineage.sql.pieces import Transfer
from meltano_lineage.sql.queries import resolve
from meltano_lineage.sql.relations import Table
from meltano_lineage.sql.scope import SqlScope
from meltano_lineage.sql.writes import load_files


def copy(tree: exp.Expr, transfer: Transfer, scope: SqlScope) -> None:
    """`tree` is the INSERT or the query that the statement stands for."""
    context = scope.context
    files = _files(transfer, context)
    if not transfer.is_load:
        relation = resolve(tree, scope)
        outputs: list[Table | None] = [*files] or [None]
        for file in outputs:
            context.writes.append(Write(file, relation, context.reads, replaces=True))
        return
    by_name = transfer.by_name and all(file.known for file in files)
    given = [context.read(file) for file in files]
    if files and not by_name:
        context.gap(
            f"It is not known which column of {files[0].name} fills which of the table.",
            "Write the file in the project, and have the statement match its columns by name.",
        )
    load_files(tree.this, given if by_name else [], scope)


def _files(transfer: Transfer, context: Context) -> list[Table]:
    names = [locate(written, transfer.is_local, context) for written in transfer.locations]
    if not names or not all(names):
        context.gap(
            f"Rows are {'loaded from' if transfer.is_load else 'written to'} a program, a stream "
            "or a location that cannot be named safely, which is not followed.",
            "Give a full URL, an absolute path or a named stage, with no credentials in it.",
        )
    return [context.file(name) for name in dict.fromkeys(names) if name]
