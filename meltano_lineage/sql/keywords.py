"""Arguments that are words of a function's syntax, such as the `date` of `get_format(date, x)`."""

from __future__ import annotations

import re
from functools import lru_cache

from sqlglot import exp

from meltano_lineage.sql.dialects import Rules

_UNIT = (
    r"(sql_tsi_)?(iso_?)?(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?second)s?"
    r"|day_?of_?(week|year|month)\w*|week(day|iso|ofyear)|epoch\w*|decade|century|millennium"
    r"|y{1,4}|yrs?|qq?|qtr|mm?|mons?|dy|dd?|d[ow]|do[wy]|wk|ww?|hh?|hrs?|mi|mins?|n|ss?|secs?"
    r"|ms|mcs|us|ns|tz|tzoffset"
)
_FUNCTIONS = {
    r"get_format": (0, r"date|time|datetime|timestamp"),
    r"(date|time|timestamp)_?(add|diff|sub|part|name|trunc|bucket)(_big)?": (0, _UNIT),
    r"last_day|(date|time|datetime|timestamp)_(trunc|diff)": (-1, _UNIT),
    r"normalize(_and_casefold)?": (1, r"nfk?[cd]"),
}
"""By function: which argument is a word, and which words it may be."""
_TAKE_TEXT = {"postgres", "duckdb", "presto", "trino", "athena", "oracle", "sqlite", "hive"}
"""There a unit is a string, so a bare name is a column."""


def is_keyword(argument: exp.Expr, call: exp.Expr, name: str, rules: Rules) -> bool:
    """`name` is the function's, as written and in lower case."""
    if not isinstance(argument, exp.Column) or argument.table or argument.this.args.get("quoted"):
        return False
    if isinstance(call, exp.Extract):
        return argument.arg_key == "this" and rules.name not in _TAKE_TEXT
    for position, words in _word_arguments(name):
        if not re.fullmatch(words, argument.name.lower()):
            continue
        if words == _UNIT and rules.name in _TAKE_TEXT:
            return False
        if not isinstance(call, exp.Anonymous):
            return argument.arg_key in {"unit", "form"}
        # BigQuery puts a unit last. MySQL's DATE_ADD and DATEDIFF take none.
        is_first = rules.name != "bigquery" and (not rules.is_mysql or name.startswith("timestamp"))
        fits = words != _UNIT or is_first == (position == 0) or name == "last_day"
        if (
            fits
            and len(call.expressions) > 1
            and argument.index == position % len(call.expressions)
        ):
            return True
    return False


@lru_cache(maxsize=1024)
def _word_arguments(name: str) -> list[tuple[int, str]]:
    return [each for function, each in _FUNCTIONS.items() if re.fullmatch(function, name)]


def unit_column(call: exp.Expr, rules: Rules, source: str) -> exp.Column | None:
    """The `grain` of `date_trunc(grain, at)`, which sqlglot takes for a unit."""
    unit = call.args.get("unit") if isinstance(call, exp.DateTrunc | exp.TimestampTrunc) else None
    if rules.name not in _TAKE_TEXT or not unit or not isinstance(unit, exp.Var | exp.Literal):
        return None
    name = unit.name.lower()
    is_bare = not re.fullmatch(_UNIT, name) and re.search(
        rf"date_trunc\s*\(\s*{re.escape(name)}\s*,", source, re.IGNORECASE
    )
    return exp.column(name) if is_bare else None
