"""Column lineage of a script: each statement is parsed, and its tree resolved in one walk."""

from __future__ import annotations

from sqlglot import exp

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.literals import spells
from meltano_lineage.sql import ddl
from meltano_lineage.sql.alterations import alter
from meltano_lineage.sql.context import Context, UnsupportedError, Write
from meltano_lineage.sql.copies import copy
from meltano_lineage.sql.dialects import rules_for
from meltano_lineage.sql.harmless import moves_no_data
from meltano_lineage.sql.model import Lookup, Session, Statement, without_quoted
from meltano_lineage.sql.outline import Outline
from meltano_lineage.sql.parsing import Parsed, parse_script, room_to_parse, tidied
from meltano_lineage.sql.queries import resolve, with_ctes
from meltano_lineage.sql.relations import Table
from meltano_lineage.sql.results import describe
from meltano_lineage.sql.scope import SqlScope
from meltano_lineage.sql.writes import CHANGES

_QUERIES = exp.Query | exp.Values | exp.Pivot


def analyse_script(
    sql: str, session: Session, lookup: Lookup, target: str | None
) -> list[Statement]:
    """The statements that read or write data. The last bare query writes `target`.

    SQL that cannot be followed gives a statement with a gap. Only an unknown dialect raises.
    """
    rules = rules_for(session.dialect)
    sql = tidied(sql, rules)
    context = Context(rules, session, lookup, sql)
    statements: list[Statement] = []
    with room_to_parse():
        script = list(parse_script(sql, rules))
        last = next((p for p in reversed(script) if _may_be_result(p)), None)
        for parsed in script:
            context.enter(parsed.piece)
            try:
                statements += _analyse(parsed, context, target if parsed is last else None)
            except UnsupportedError as error:
                statements.append(_left_out(parsed, context, str(error)))
            except Exception:  # sqlglot accepts much that no database would, in any shape of tree.
                statements.append(
                    _left_out(parsed, context, "it has a form that is not understood")
                )
    return statements


def _left_out(parsed: Parsed, context: Context, why: str) -> Statement:
    ddl.note_lost_temporary(parsed.piece.tokens, context)
    gap = Gap(
        f"The statement at line {parsed.line} was left out: {why}.",
        "Check the dialect, or write it as simpler statements.",
    )
    sql = without_quoted(parsed.sql, []) if context.rules.name == "sqlite" else parsed.sql
    return Statement(line=parsed.line, sql=sql, gaps=[gap])


def _into(tree: exp.Expr | None) -> exp.Expr | None:
    while isinstance(tree, exp.SetOperation | exp.Subquery):
        tree = tree.this
    return tree.args.get("into") if isinstance(tree, exp.Select) else None


def _is_bare(parsed: Parsed) -> bool:
    tree = parsed.tree
    return isinstance(tree, _QUERIES) and not _into(tree) and parsed.piece.gives_result


def _may_be_result(parsed: Parsed) -> bool:
    """A statement that could not be read may be the query that the target is meant for."""
    piece = parsed.piece
    if parsed.tree or not piece.gives_result:
        return _is_bare(parsed)
    outline = Outline(piece.tokens)
    return not moves_no_data(outline) and not outline.match("ALTER |RENAME |EXCHANGE ")


def _analyse(parsed: Parsed, context: Context, target: str | None) -> list[Statement]:
    piece = parsed.piece
    if piece.problem:
        raise UnsupportedError(piece.problem)
    context.begin()
    scope = SqlScope(context, resolve)
    if piece.gap:
        context.gaps[piece.gap] = None
    if (path := ddl.search_path(piece.tokens, context)) is not None:
        context.search_path = path
    elif parsed.tree and piece.transfer:
        copy(parsed.tree, piece.transfer, scope)
    elif not (parsed.tree and _apply(parsed.tree, scope, target)):
        outline = Outline(piece.tokens)
        if piece.stands_for or not (alter(outline, scope) or moves_no_data(outline)):
            raise UnsupportedError(parsed.problem or "statements of its kind are not followed")
    parsed.sql = context.printer.without_quoted_texts(parsed.sql)
    context.named_by_values = {n for n in context.named_by_values if not spells(parsed.sql, n)}
    if not context.writes:
        return []
    # A table that only an unused CTE names still has to exist for the statement to run.
    for cte in context.ctes:
        context.writes[-1].reads.update({} if cte.used else cte.reads)
    for write in context.writes:
        if write.table and write.reads:
            scope.note_hidden(write.relation.rests)
    statements = [describe(write, parsed, context) for write in context.writes]
    for each in statements if context.rules.name == "sqlite" else ():
        # A clause that gives no lineage is not resolved.
        each.sql = without_quoted(each.sql, [*each.inputs, each.output])
    statements[-1].is_query = _is_bare(parsed)
    return statements


def _apply(tree: exp.Expr, scope: SqlScope, target: str | None) -> bool:
    """Carry out a statement on the context, if it is of a kind that is followed."""
    context = scope.context
    if into := _into(tree):
        ddl.store(into.this, resolve(tree, scope), context, bool(into.args.get("temporary")))
    elif isinstance(tree, _QUERIES):
        table = Table(target) if target else None
        context.writes.append(Write(table, resolve(tree, scope), context.reads, replaces=True))
    elif isinstance(tree, CHANGES):
        resolve(tree, scope)
    elif isinstance(tree, exp.Create) and tree.kind in {"TABLE", "VIEW"}:
        ddl.create(tree, with_ctes(tree, scope))
    elif isinstance(tree, exp.Drop):
        ddl.drop(tree, context)
    elif isinstance(tree, exp.Declare):
        ddl.declare(tree, scope)
    elif isinstance(tree, exp.Use):
        ddl.use(tree, context)
    else:
        return False
    return True
