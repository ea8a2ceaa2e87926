"""What goes into the SQL analyser, and what comes out."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from msgspec import Struct, field

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap
from meltano_lineage.core.literals import blank_quoted

Lookup = Callable[[str | DatasetName, bool], Dataset | None]
"""A known table by its dotted name, or a file, and whether to ignore case. Spelling is kept."""

IGNORED = "ignored_parameter_"
"""What a template's ignored parameter renders as."""

GIVE_COLUMNS = "Make the columns known: load or build the table in the project, or give a schema."

PIVOTED = Gap(
    "Columns that a PIVOT names after its values are left out, since values are data.",
    "Give each value an alias, or select those columns by name.",
)


def has_ignored(text: str) -> bool:
    return IGNORED in text.lower()


def without_quoted(sql: str, tables: Iterable[Dataset | None]) -> str:
    """SQLite's SQL, less the words in double quotes that are no columns of these tables."""
    return blank_quoted(sql, {c.name.lower() for t in tables if t for c in t.columns or ()})


class Session(Struct, frozen=True):
    """Where SQL runs."""

    dialect: str
    namespace: str
    database: str | None = None
    schema: str | None = None
    """With `database`, what completes a table name that lacks them."""


class Statement(Struct, omit_defaults=True, kw_only=True):
    """One statement that reads or writes data, or that could not be parsed."""

    line: int
    sql: str
    """Without comments, and with its literals blanked."""
    inputs: list[Dataset] = field(default_factory=list)
    """Every table read: with its columns if it is known, else with those that were named."""
    output: Dataset | None = None
    """The table written. None for a query that was given no target, or an unparsed statement."""
    is_query: bool = False
    defines_output: bool = False
    """The output's columns are all that the table has, so later SQL can rely on them."""
    replaces: bool = False
    """It makes its output anew, whether or not the columns are known."""
    alters: bool = False
    """It changes the columns of a table that exists."""
    gaps: list[Gap] = field(default_factory=list)
