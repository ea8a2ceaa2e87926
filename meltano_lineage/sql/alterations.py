"""ALTER TABLE and RENAME. sqlglot parses few of their forms, so they are read from outlines."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from meltano_lineage.sql.altered_columns import AlteredColumns
from meltano_lineage.sql.context import UnsupportedError
from meltano_lineage.sql.harmless import changes_no_column
from meltano_lineage.sql.moves import move_rows, rename_table, swap_tables
from meltano_lineage.sql.outline import Found, Outline, split, words
from meltano_lineage.sql.parsing import parse_table, parse_tokens
from meltano_lineage.sql.relations import Table
from meltano_lineage.sql.scope import SqlScope

_CLUSTER = r"(ON CLUSTER \S+ )?"
_ALTER = (
    r"ALTER ((MATERIALIZED|DYNAMIC|EXTERNAL|FOREIGN|ICEBERG|IGNORE|ONLINE) )?(TABLE|VIEW) "
    rf"(IF EXISTS )?(ONLY )?(?P<table>(IDENTIFIER \(\)|\S+) )(\* )?{_CLUSTER}"
)
_OTHER = r"(?P<other>(IDENTIFIER \(\)|\S+) )"
_SWAPS = rf"SWAP WITH {_OTHER}$"
_EXCHANGES = rf"EXCHANGE (SUB)?PARTITION (\S+ )*?WITH TABLE {_OTHER}"
_ATTACHES = rf"ATTACH PARTITION {_OTHER}(FOR VALUES |DEFAULT )"
_TAKES = rf"(APPEND |(ATTACH|REPLACE) PARTITION (\S+ )*?)FROM {_OTHER}(IGNOREEXTRA |FILLTARGET )?$"
_GIVES = rf"(SWITCH (PARTITION (\S+ )*?)?TO|MOVE PARTITION (\S+ )*?TO TABLE|INHERIT) {_OTHER}"
_DETACHES = rf"DETACH PARTITION {_OTHER}"
_RENAMES = rf"RENAME (TO |AS )?{_OTHER}$"
_SP_RENAME = (
    r"(EXEC |EXECUTE )?(?P<name>\S+ )"
    r"(@ = )?(?P<old>' ), (@ = )?(?P<new>' )(, (@ = )?(?P<kind>' ))?$"
)


def alter(statement: Outline, scope: SqlScope) -> bool:
    """Carry out a statement, if it is of these kinds."""
    context, rules = scope.context, scope.rules
    if found := statement.match(_ALTER):
        _alter_table(found, scope)
    elif found := statement.match(rf"EXCHANGE TABLES (?P<table>\S+ )AND {_OTHER}{_CLUSTER}$"):
        swap_tables(_table(found["table"], scope), _table(found["other"], scope), context)
    elif found := statement.match(r"RENAME (TABLES? |VIEW |OBJECT |DICTIONARY )?(?=\S+ (TO|AS) )"):
        _rename_all(split(found.rest), scope)
    elif found := statement.match(rf"ALTER SCHEMA (?P<schema>\S+ )TRANSFER (OBJECT :: )?{_OTHER}$"):
        _change_schema(_table(found["other"], scope), found["schema"], scope)
    elif rules.is_tsql and (found := statement.match(_SP_RENAME)):
        return found["name"][-1].text.lower() == "sp_rename" and _sp_rename(found, scope)
    else:
        return False
    return True


def _table(tokens: list[Token], scope: SqlScope) -> exp.Table:
    return parse_table(tokens, scope.context.printer.source, scope.rules)


def _alter_table(head: Found, scope: SqlScope) -> None:
    if (text := words(head.rest)).count("(") != text.count(")"):
        raise UnsupportedError("its brackets do not match")
    table, actions = _table(head["table"], scope), Outline(head.rest)
    if _mutates(head, actions, scope) or _moves(table, actions, scope):
        return
    columns, new_name = AlteredColumns(table, scope), None
    for action in map(Outline, split(head.rest)):
        if found := action.match(_RENAMES):
            new_name = _table(found["other"], scope)
        elif not changes_no_column(action, scope.rules):
            columns.apply(action)
    columns.finish()
    if new_name:
        keeps_schema = not (scope.rules.is_mysql or scope.rules.name == "snowflake")
        rename_table(table, new_name, scope.context, keeps_schema)


def _mutates(head: Found, actions: Outline, scope: SqlScope) -> bool:
    """ClickHouse's UPDATE and DELETE."""
    found = actions.match(
        r"(UPDATE (?P<set>(\S+ )*?)|DELETE )(IN PARTITION (\S+ )*?)?(?P<where>WHERE "
        r"(\S+ )*?)(SETTINGS .*)?$"
    )
    if not found:
        return False
    sql = scope.rules.dialect.tokenize
    if found["set"]:
        tokens = sql("UPDATE") + head["table"] + sql("SET") + found["set"]
    else:
        tokens = sql("DELETE FROM") + head["table"]
    source = scope.context.printer.source
    scope.run(parse_tokens(tokens + found["where"], source, scope.rules), scope)
    return True


def _moves(table: exp.Table, actions: Outline, scope: SqlScope) -> bool:
    name = scope.rules.name
    if actions.match(".* , ") and not actions.match("EXCHANGE "):
        return False
    if found := actions.match(_SWAPS):
        swap_tables(table, _table(found["other"], scope), scope.context)
    elif found := actions.match(_EXCHANGES):
        other = _table(found["other"], scope)
        move_rows(other, table, scope)
        if name == "oracle" or scope.rules.is_mysql:  # Hive's moves rows one way only.
            move_rows(table, other, scope)
    elif found := actions.match(_ATTACHES):
        partition = _table(found["other"], scope)
        move_rows(partition, table, scope)
        move_rows(table, partition, scope)  # Rows put into the parent now land there.
    elif found := actions.match(_TAKES):
        move_rows(_table(found["other"], scope), table, scope)
    elif found := actions.match(_GIVES) or (
        actions.match(_DETACHES) if name == "postgres" else None
    ):
        move_rows(table, _table(found["other"], scope), scope)
    elif found := actions.match(r"SET SCHEMA (?P<schema>\S+ )$"):
        _change_schema(table, found["schema"], scope)
    else:
        return False
    return True


def _change_schema(table: exp.Table, schema: list[Token], scope: SqlScope) -> None:
    moved = table.copy()
    moved.set("db", _table(schema, scope).this)
    rename_table(table, moved, scope.context, keeps_schema=False)


def _rename_all(pairs: list[list[Token]], scope: SqlScope) -> None:
    keeps_schema = not (scope.rules.is_mysql or scope.rules.name == "clickhouse")
    for pair in pairs:
        found = Outline(pair).match(rf"(?P<table>\S+ )(TO|AS) {_OTHER}{_CLUSTER}$")
        if not found:
            raise UnsupportedError("what it renames is not understood")
        old, new = _table(found["table"], scope), _table(found["other"], scope)
        rename_table(old, new, scope.context, keeps_schema)


def _sp_rename(call: Found, scope: SqlScope) -> bool:
    """SQL Server takes the new name as it is written, brackets and dots included."""
    kind = "".join(token.text.upper() for token in call["kind"])
    old = scope.rules.dialect.tokenize(call["old"][0].text)
    new = exp.to_identifier(call["new"][0].text, quoted=True)
    if kind == "COLUMN":
        columns = AlteredColumns(_table(old[:-2], scope), scope)
        columns.rename(old[-1].text, new.name)
        columns.finish()
        return True
    if kind in {"INDEX", "STATISTICS"}:
        return True
    table = _table(old, scope)
    # With no kind, `a.b` may as well be a column or an index of the table `a`.
    found = scope.context.find(table)
    is_table = (isinstance(found, Table) and found.known) or table.db.lower() in {"", "dbo"}
    if kind == "OBJECT" or (not kind and is_table):
        rename_table(table, exp.Table(this=new), scope.context, keeps_schema=True)
        return True
    return False
