"""Keeps variables' values out of analysed stream maps.

Without quotes, the `$SALT` of `md5(email + $SALT)` becomes a name or a number. It may also name a
column, so a digest stands in for it, which finds that column if the stream has it.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace

from meltano_lineage.core.literals import STARS, blank_expression
from meltano_lineage.singer.streammaps.model import Expression, Read, StreamMaps

_SHORTEST_PART = 4
"""A value this long is also found inside a name, as in `${SALT}_2`."""


def without_values(maps: StreamMaps, values: Iterable[str]) -> StreamMaps:
    """`values` are those of the variables that the maps' config refers to."""
    words = frozenset(re.findall(r"\w+", " ".join(values)))
    if not words:
        return maps
    long_words = [word for word in words if len(word) >= _SHORTEST_PART]

    def hidden(expression: Expression | None) -> Expression | None:
        if not expression:
            return None
        names = (read.column or "" for read in expression.reads)
        data = words.union(name for name in names if any(word in name for word in long_words))
        return replace(
            expression,
            text=blank_expression(expression.text, data),
            reads=[
                Read(_digest(name), read.kind) if (name := read.column or "") in data else read
                for read in expression.reads
            ],
        )

    entries = [
        replace(e, columns={c: hidden(of) for c, of in e.columns.items()}, filter=hidden(e.filter))
        for e in maps.entries
    ]
    return replace(maps, entries=entries)


def _digest(name: str) -> str:
    return STARS + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]


def column_of(name: str, columns: Iterable[str]) -> str:
    """The column that a digest stands for. Any other name is given back."""
    found = (c for c in columns if _digest(c) == name) if name.startswith(STARS) else iter(())
    return next(found, name)


def shown(expression: Expression, columns: Iterable[str]) -> str:
    """A mapper cannot tell a variable's value from a name, but for its being no column."""
    unknown = {read.column for read in expression.reads if read.column}.difference(columns)
    return blank_expression(expression.text, frozenset(unknown)) if unknown else expression.text
