"""sqlglot's parsers, made to read each join once.

After a JOIN without ON, sqlglot reads all later joins to see whether they nest inside it, and then
reads them again. So each such join would double the time.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from typing import Any

from sqlglot.dialects.dialect import Dialect
from sqlglot.parser import Parser

from meltano_lineage.sql.context import UnsupportedError

MAX_OPEN_JOINS = 1000


def parser_for(dialect: Dialect) -> Parser:
    """For one statement."""
    parser = dialect.parser()
    inner: Any = getattr(parser, "_trino_parser", parser)  # Athena's hands a query to Trino's.
    with suppress(TypeError, AttributeError):  # The classes of `sqlglot[c]` cannot be extended.
        inner._joins_read, inner._open_joins = {}, 0
        inner.__class__ = _remembering(inner.__class__)
    return parser


@cache
def _remembering(base: Any) -> type:
    def parse_join(self: Any, **options: Any) -> Any:
        key = self._index, *(name for name, value in options.items() if value)
        if key not in self._joins_read:
            if self._open_joins > MAX_OPEN_JOINS:
                raise UnsupportedError(f"it has more than {MAX_OPEN_JOINS:,} joins without ON")
            self._open_joins += 1
            try:
                self._joins_read[key] = base._parse_join(self, **options), self._index
            finally:
                self._open_joins -= 1
        join, end = self._joins_read[key]
        self._retreat(end)
        return join

    return type(base.__name__, (base,), {"_parse_join": parse_join})
