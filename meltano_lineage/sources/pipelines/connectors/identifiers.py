"""How loaders and their servers respell a name."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

POSTGRES_LIMIT = 63


class StreamParts(NamedTuple):
    schema: str | None
    table: str


def pipelinewise_split(stream: str) -> StreamParts:
    """`table`, `schema-table`, or `catalog-schema-table` where the table may hold hyphens."""
    parts = stream.split("-")
    if len(parts) > 2:
        del parts[0]
    schema = parts.pop(0) if len(parts) > 1 else None
    return StreamParts(schema, "_".join(parts).replace(".", "_").lower())


def sdk_split(stream: str) -> StreamParts:
    """The SDK takes whatever follows the last hyphen for the table."""
    parts = stream.split("-")
    return StreamParts(parts[-2] if len(parts) in (2, 3) else None, parts[-1])


def sdk_conform(name: str) -> str:
    kept = _drop_punctuation(name).lower().strip()
    return _no_leading_digit(re.sub(r"[.\- ]", "_", kept))


def mssql_conform(name: str) -> str:
    return _no_leading_digit(_snake_case(_drop_punctuation(name)))


def mysql_conform(name: str) -> str:
    name = re.sub(r"\W+", "_", name, flags=re.ASCII)
    return _no_leading_digit(_snake_case(re.sub("^(_+)(.*)", r"\2\1", name)))


def sqlite_table(name: str) -> str:
    name = re.sub(r"\W+", "_", name, flags=re.ASCII)
    return re.sub(r"(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-z\d])(?=[A-Z])", "_", name).lower()


def sqlite_column(name: str) -> str:
    return sqlite_table(re.sub(r"(?<=[A-Z])_(?=[A-Z][a-z])|(?<=[a-z\d])_(?=[A-Z])", "__", name))


def datamill_conform(name: str) -> str:
    return re.sub(r"[^\w$]", "_", name.lower() or "_")


def bigquery_conform(name: str) -> str:
    return re.sub(r"\W", "_", name.replace("`", ""), flags=re.ASCII).lower()


def glue_conform(name: str) -> str:
    """As awswrangler names the columns of a Glue table: accents go before other characters."""
    letters = (c for c in unicodedata.normalize("NFD", name) if unicodedata.category(c) != "Mn")
    return re.sub(r"\W+", "_", "".join(letters), flags=re.ASCII).lower()


def underscore_leading_digit(name: str) -> str:
    return f"_{name}" if name[:1].isdigit() else name


def postgres_cut(name: str) -> str:
    """PostgreSQL keeps the whole characters in a name's first 63 bytes."""
    return name.encode(errors="replace")[:POSTGRES_LIMIT].decode(errors="ignore")


def postgres_fold(name: str) -> str:
    return postgres_cut(name.lower())


def _drop_punctuation(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_\-.\s]", "", name)


def _snake_case(name: str) -> str:
    name = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", name)
    return re.sub("([a-z0-9])([A-Z])", r"\1_\2", name).lower()


def _no_leading_digit(name: str) -> str:
    return re.sub("^[0-9]", lambda digit: "abcdefghij"[int(digit[0])], name)
