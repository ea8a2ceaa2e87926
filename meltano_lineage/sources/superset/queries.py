"""The SQL that people type into Superset, analysed as far as it is certain."""

from __future__ import annotations

from dataclasses import dataclass, field

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.kinds import DIRECT_KINDS
from meltano_lineage.sources.superset.templates import readings
from meltano_lineage.sql.cache import Analyser
from meltano_lineage.sql.model import Session, Statement, has_ignored
from meltano_lineage.sql.values import RANK

_RESULT = "superset result"
_TEMPLATED = Gap(
    "Part of its SQL depends on Jinja, and is left out.",
    "Name tables and columns outside the template's tags.",
)
_NO_QUERY = Gap("Its SQL is not a query.", "Correct it in Superset.")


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


def analyse_query(sql: str, session: Session, analyser: Analyser) -> Query:
    """Of a template, keep only what is true whichever of its branches is taken."""
    texts = readings(sql)
    queries = [_query(analyser.analyse(text, session, _RESULT)) for text in texts]
    if not queries:
        return Query(gaps=[_TEMPLATED])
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

    gaps = [gap for query in queries for gap in query.gaps if not has_ignored(gap.reason)]
    if len(queries) > 1 or has_ignored(first.sql or ""):
        gaps.append(_TEMPLATED)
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
    )


def _query(statements: list[Statement]) -> Query:
    gaps = [gap for statement in statements for gap in statement.gaps]
    if not (statements and statements[-1].is_query and (output := statements[-1].output)):
        return Query(gaps=gaps or [_NO_QUERY])
    origins = {column.name: output.origins.get(column.name, []) for column in output.columns or ()}
    return Query(statements[-1].sql, statements[-1].inputs, origins, output.row_origins, gaps)


def through(outer: Origin, inner: Origin) -> Origin:
    """One origin for an expression (`outer`) over a column that a query gives (`inner`)."""
    if indirect := [kind for kind in (outer.kind, inner.kind) if kind not in DIRECT_KINDS]:
        return Origin(inner.dataset, inner.column, indirect[0])
    kind = max(outer.kind, inner.kind, key=RANK.__getitem__)
    masked, expression = outer.masked or inner.masked, outer.expression or inner.expression
    return Origin(inner.dataset, inner.column, kind, masked, expression)
