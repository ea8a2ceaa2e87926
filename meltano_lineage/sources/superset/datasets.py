"""A Superset dataset as charts see it: its columns, its metrics, and SQL over them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace
from sqlglot import exp

from meltano_lineage.core.counts import is_count
from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.kinds import DIRECT_KINDS, UNTYPED
from meltano_lineage.core.literals import LIKE_SQL, blank_sql
from meltano_lineage.sources.bi.api import Json
from meltano_lineage.sources.bi.queries import Query
from meltano_lineage.sources.superset import answers
from meltano_lineage.sources.superset.client import read
from meltano_lineage.sources.superset.form_data import Term
from meltano_lineage.sources.superset.locations import Locator
from meltano_lineage.sources.superset.templates import analyse_query
from meltano_lineage.sql.cache import Analyser
from meltano_lineage.sql.text import last_statement
from meltano_lineage.sql.values import RANK

_ROWS = "superset_rows"
"""A name for the dataset's table or query, in the SQL that is built around an expression."""
_SELECTED = re.compile(r"SELECT\s(.*)\sAS v FROM ", re.DOTALL)


@dataclass
class ChartValue:
    name: str
    origins: list[Origin] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    type: str = UNTYPED


class SupersetDataset:
    """`name` is used if the dataset is virtual or has calculated columns."""

    def __init__(
        self, answer: Json, name: DatasetName, locator: Locator, analyser: Analyser
    ) -> None:
        self.detail = detail = read(answer, answers.DatasetDetail)
        self._place, self._analyser = locator.place_of(answer), analyser
        self._columns = {column.column_name: column for column in detail.columns}
        self._metrics = {metric.metric_name: metric.expression for metric in detail.metrics}
        self._plain = {self._key(c.column_name): c for c in detail.columns if not c.expression}
        self.value = cache(self._value)

        self.query = (
            self._virtual(detail.sql) if detail.sql else self._table(locator.table_of(answer))
        )
        self.tables = {table.name: table for table in self.query.tables}
        """Those that it is made from."""
        self.mentioned = dict(self.tables)
        """Also those that subqueries in expressions have named so far."""
        self._query_origins = {self._place.rules.key(c): of for c, of in self.query.origins.items()}
        elsewhere = (locator.namespace_gap(answer, table) for table in self.tables)
        self.gaps = [*filter(None, (self._place.gap, *elsewhere)), *self.query.gaps]

        self.own: Dataset | None = None
        """None for a plain physical dataset, which is its table."""
        if detail.sql or any(column.expression for column in detail.columns):
            self.own = self._own(name)
            self.tables = dict(self.mentioned)

    @property
    def read_by_charts(self) -> list[Dataset]:
        return [self.own] if self.own else list(self.tables.values())

    def has_column(self, name: str) -> bool:
        return name in self._columns

    def _value(self, term: Term) -> ChartValue:
        if term.kind == "metric":
            if term.text not in self._metrics:
                return self._missing("metric", term.text)
            value = self._expression(self._metrics[term.text], self._as_charts_see)
            return ChartValue(term.text, value.origins, value.gaps)
        if term.text in self._columns:
            origins, type_ = self._column(term.text), self._columns[term.text].type or UNTYPED
            if not term.aggregate:
                return ChartValue(term.label or term.text, origins, type=type_)
            call = f"{term.aggregate}({term.text})"
            origins = [replace(o, kind="AGGREGATION", expression=call) for o in origins]
            return ChartValue(term.label or call, origins)
        if term.kind == "column":
            return self._missing("column", term.text)
        value = self._expression(term.text, self._as_charts_see)
        if term.label and not _may_quote_sql(term.label, term.text):
            value.name = term.label
        return value

    def _key(self, name: str) -> str:
        return self._place.rules.key(self._place.stored(name))

    def _column(self, name: str) -> list[Origin]:
        return (
            [Origin(self.own.name, name)]
            if self.own
            else self._query_origins.get(self._key(name), [])
        )

    def _as_charts_see(self, key: str) -> list[Origin] | None:
        """SQL runs against the table or query, where calculated columns do not exist."""
        column = self._plain.get(key)
        return self._column(column.column_name) if column else self._query_origins.get(key)

    def _table(self, name: DatasetName | None) -> Query:
        """A physical dataset, as the query that selects all of its table."""
        if name is None:
            return Query(
                origins={self._place.stored(c.column_name): [] for c in self._plain.values()}
            )
        known = self._analyser.warehouse.find(name)
        columns = {self._place.rules.key(c.name): c for c in (known and known.columns) or ()}
        listed = {
            key: Column(self._place.stored(column.column_name), column.type or UNTYPED)
            for key, column in self._plain.items()
        }
        origins = {c.name: [Origin(name, c.name)] for c in (listed | columns).values()}
        return Query(tables=[Dataset(name, list((columns or listed).values()))], origins=origins)

    def _virtual(self, sql: str) -> Query:
        query = self._analyse(sql)
        found = {self._place.rules.key(name) for name in query.origins}
        unseen = [column.column_name for key, column in self._plain.items() if key not in found]
        if unseen and query.sql and query.has_fixed_columns:  # Superset knows what `*` stands for.
            names = ", ".join(self._quoted(self._place.stored(name)) for name in unseen)
            inner = last_statement(query.written, self._place.rules)
            rest = self._analyse(f"SELECT {names} FROM ({inner}) {_ROWS}")
            certain = {table.name for table in query.tables}
            query.tables = [table for table in rest.tables if table.name in certain]
            query.origins |= {
                name: [origin for origin in origins if origin.dataset in certain]
                for name, origins in rest.origins.items()
            }
            kept = [gap for gap in query.gaps if not gap.reason.startswith("* ")]
            query.gaps = list(dict.fromkeys(kept + rest.gaps))
        return query

    def _analyse(self, sql: str) -> Query:
        """Where the database is not known, none of its tables can be named."""
        query = analyse_query(sql, self._place.session, self._analyser)
        if self._place.gap:
            return Query(query.sql, origins={name: [] for name in query.origins})
        return query

    def _own(self, name: DatasetName) -> Dataset:
        own = Dataset(name, row_origins=self.query.row_origins, description=self.detail.description)
        own.type, own.columns = "VIEW", []
        for title, column in self._columns.items():
            own.columns.append(Column(title, column.type or UNTYPED, column.description or None))
            origins = self._query_origins.get(self._key(title))
            if column.expression:
                value = self._expression(column.expression, self._query_origins.get)
                origins = value.origins
                self.gaps += (Gap(f"Its column {title!r}: {g.reason}", g.fix) for g in value.gaps)
            if origins:
                own.origins[title] = origins
        return own

    def _expression(self, sql: str, column: Callable[[str], list[Origin] | None]) -> ChartValue:
        """The value is named by its SQL, with literals blanked."""
        place = self._place
        alias = place.stored("virtual_table" if self.detail.sql else self.detail.table_name)
        whole = f"SELECT {sql}\nAS v FROM {_ROWS} {self._quoted(alias)}"
        query = analyse_query(whole, place.session, self._analyser)
        blanked = _SELECTED.match(query.sql or "")
        value = ChartValue(" ".join(blanked[1].split()) if blanked else "SQL", gaps=query.gaps)
        for origin in (origin for origins in query.origins.values() for origin in origins):
            if not _is_rows(origin.dataset):
                value.origins += () if place.gap else [origin]
            elif (inner := column(place.rules.key(origin.column))) is not None:
                value.origins += (_through(origin, each) for each in inner)
            else:  # Not named in the gap: it may be a string in the wrong quotes.
                value.gaps += self._missing("column that its SQL names").gaps
        for table in () if place.gap else query.tables:
            if not _is_rows(table.name):
                self.mentioned.setdefault(table.name, table)
        return value

    def _quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self._place.rules.dialect)

    def _missing(self, what: str, name: str = "") -> ChartValue:
        """A name that is more than words may be SQL, and hold a literal."""
        shown = name if re.fullmatch(r"[\w ]+", name) and blank_sql(name) == name else ""
        what = f"the {what} {shown!r}" if shown else f"a {what}"
        reason = f"The dataset {self.detail.table_name!r} lacks {what}."
        return ChartValue(
            shown or "unknown", gaps=[Gap(reason, "Sync its columns, or edit the chart.")]
        )


def _through(outer: Origin, inner: Origin) -> Origin:
    """One origin for an expression (`outer`) over a column that a query gives (`inner`)."""
    if indirect := [kind for kind in (outer.kind, inner.kind) if kind not in DIRECT_KINDS]:
        return Origin(inner.dataset, inner.column, indirect[0])
    kind = max(outer.kind, inner.kind, key=RANK.__getitem__)
    expression = inner.expression if is_count(inner.expression) else outer.expression
    masked = outer.masked or inner.masked
    return Origin(inner.dataset, inner.column, kind, masked, expression or inner.expression)


def _is_rows(table: DatasetName) -> bool:
    return table.name.lower().rpartition(".")[2] == _ROWS


def _may_quote_sql(label: str, sql: str) -> bool:
    """Unless somebody types a label, Superset takes the start of the SQL, literals and all."""
    is_like_sql = label.removesuffix("...") in sql or LIKE_SQL.search(label)
    has_literal = re.search(r"['\"$#]|--|/\*", label) or blank_sql(label) != label
    # A label that is cut short may end before the comparison that makes its number data.
    return bool(is_like_sql and (has_literal or re.search(r"\b\d.*\.\.\.$", label)))
