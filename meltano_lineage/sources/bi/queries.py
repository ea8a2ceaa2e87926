"""The SQL that people type into a BI tool, analysed as far as it is certain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap, Origin
from meltano_lineage.sql.cache import Analyser
from meltano_lineage.sql.model import Session, Statement, has_ignored

_RESULT = "query result"
_NO_QUERY = Gap("Its SQL is not a query.", "End it with a SELECT.")
_EARLIER = Gap(
    "Only the last of its statements is followed.",
    "Write it as one query, or with temporary tables.",
)


@dataclass
class Query:
    sql: str | None = None
    """With its literals blanked."""
    tables: list[Dataset] = field(default_factory=list)
    origins: dict[str, list[Origin]] = field(default_factory=dict)
    """For every column, even one that has none."""
    row_origins: list[Origin] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    has_fixed_columns: bool = False
    """No template adds to its select list."""
    written: str = ""
    """The text that was analysed. It is never kept."""
    has_all_columns: bool = False
    """Nothing, such as a `*` of an unknown table, stands for more of them."""
    script: str | None = None
    """As `sql`, but with every statement, also those that could not be followed."""


def shared_query(texts: Sequence[str], session: Session, analyser: Analyser, gap: Gap) -> Query:
    """What is true of every text that a template may give. `gap` stands for the rest."""
    queries = [_query(analyser.analyse(text, session, _RESULT)) for text in texts]
    if not queries:
        return Query(gaps=[gap])
    first = queries[0]

    def shared(lists: list[list[Origin]]) -> list[Origin]:
        places = [{(origin.dataset, origin.column) for origin in each} for each in lists[1:]]
        return [
            origin
            for origin in lists[0]
            if all((origin.dataset, origin.column) in each for each in places)
            and not has_ignored(f"{origin.dataset.name} {origin.column}")
        ]

    def is_certain(table: DatasetName) -> bool:
        always = all(any(table == other.name for other in query.tables) for query in queries)
        return always and not has_ignored(table.name)

    gaps = [each for query in queries for each in query.gaps if not has_ignored(each.reason)]
    if len(queries) > 1 or _depends_on_template(first):
        gaps.append(gap)
    return Query(
        first.sql,
        [
            Dataset(t.name, t.columns and [c for c in t.columns if not has_ignored(c.name)])
            for t in first.tables
            if is_certain(t.name)
        ],
        {name: shared([q.origins.get(name, []) for q in queries]) for name in first.origins},
        shared([query.row_origins for query in queries]),
        list(dict.fromkeys(gaps)),
        has_fixed_columns=not any(map(has_ignored, first.origins))
        and all(query.origins.keys() == first.origins.keys() for query in queries),
        written=texts[0],
        has_all_columns=all(query.has_all_columns for query in queries),
        script=first.script,
    )


def _depends_on_template(query: Query) -> bool:
    """A string can name a table, and the blanked SQL no longer shows that."""
    names = (table.name.name for table in query.tables)
    return any(map(has_ignored, [query.script or "", *names, *(g.reason for g in query.gaps)]))


def _query(statements: list[Statement]) -> Query:
    gaps = [gap for statement in statements for gap in statement.gaps]
    script = ";\n".join(statement.sql for statement in statements) or None
    if not (statements and statements[-1].is_query and (output := statements[-1].output)):
        return Query(gaps=gaps or [_NO_QUERY], script=script)
    origins = {column.name: output.origins.get(column.name, []) for column in output.columns or ()}
    *earlier, last = statements
    gaps += [_EARLIER] if any(each.output or each.is_query for each in earlier) else []
    query = Query(last.sql, last.inputs, origins, output.row_origins, gaps, script=script)
    query.has_all_columns = last.defines_output
    return query
