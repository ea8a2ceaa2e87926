"""What one saved query reads, as far as that is certain."""

from __future__ import annotations

import re
from dataclasses import replace

from meltano_lineage.core.datasets import Gap, Origin
from meltano_lineage.core.literals import spells
from meltano_lineage.core.warehouse import Warehouse, sure_columns
from meltano_lineage.sources.bi.queries import Query, shared_query
from meltano_lineage.sources.redash import parameters, results
from meltano_lineage.sources.redash.answers import SavedQuery
from meltano_lineage.sources.redash.data_sources import RULES, Connection
from meltano_lineage.sql.cache import Analyser
from meltano_lineage.sql.dialects import rules_for
from meltano_lineage.sql.model import has_ignored

_OPEN_PARAMETER = Gap(
    "A parameter may name a table or a column, so what depends on it is left out.",
    "If it is a value, put it in single quotes or give it the type Number.",
)
_NUMBERED = re.compile(r"(.+)_(\d+)")


def analyse_saved(saved: SavedQuery, connection: Connection, analyser: Analyser) -> Query:
    """`origins` has the result's columns, under the names that Redash gives them."""
    if not saved.query.strip():
        return Query()
    if (session := connection.session) is None:
        return Query(gaps=list(filter(None, [connection.gap])))
    texts = parameters.readings(saved, rules_for(session.dialect))
    if connection is results.CONNECTION:
        texts = list(map(results.without_values, texts))
    texts = [connection.preamble + text for text in texts]
    query = shared_query(texts, session, analyser, _OPEN_PARAMETER)
    if is_open := has_ignored(query.script or ""):
        query = _whatever_is_pasted(query, analyser.warehouse)
    if connection is not results.CONNECTION:
        query = _with_named_tables(query, connection, analyser.warehouse)
    names = {name: _result_name(name, query) for name in query.origins if not has_ignored(name)}
    fold = str.lower if connection.lowers_columns else str
    return replace(
        query,
        origins={fold(new): query.origins[old] for old, new in names.items()},
        has_all_columns=query.has_all_columns and query.has_fixed_columns and not is_open,
    )


def _whatever_is_pasted(query: Query, warehouse: Warehouse) -> Query:
    """Pasted SQL can join a table that has a column too, or shift what `ORDER BY 2` means."""

    def is_certain(origin: Origin) -> bool:
        may_shift = origin.kind in {"SORT", "GROUP_BY"} and not query.has_fixed_columns
        columns = sure_columns(warehouse.find(origin.dataset))
        return not may_shift and any(column.name == origin.column for column in columns)

    origins = {name: list(filter(is_certain, of)) for name, of in query.origins.items()}
    return replace(query, origins=origins, row_origins=list(filter(is_certain, query.row_origins)))


def _with_named_tables(query: Query, connection: Connection, warehouse: Warehouse) -> Query:
    unnamed = {t.name: gap for t in query.tables if (gap := connection.gap_of(t.name))}
    tables = [table for table in query.tables if table.name not in unnamed]
    elsewhere = (RULES.namespace_gap(warehouse, connection.label, t.name) for t in tables)

    def named(origins: list[Origin]) -> list[Origin]:
        return [origin for origin in origins if origin.dataset not in unnamed]

    return replace(
        query,
        tables=tables,
        origins={name: named(of) for name, of in query.origins.items()},
        row_origins=named(query.row_origins),
        gaps=[*unnamed.values(), *filter(None, elsewhere), *query.gaps],
    )


def _result_name(name: str, query: Query) -> str:
    """A second column called `id` is `id_1` to the analyser, and `id1` to Redash."""
    numbered = _NUMBERED.fullmatch(name)
    if not numbered or numbered[1] not in query.origins or spells(query.script or "", name):
        return name
    is_own = any(column.name == name for table in query.tables for column in table.columns or ())
    new = numbered[1] + numbered[2]
    return name if is_own or new in query.origins else new
