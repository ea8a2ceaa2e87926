"""OpenLineage namespaces, spelled as openlineage-dbt spells them so that the graphs join."""

from __future__ import annotations

import re

from meltano_lineage.core import databases

FILE = "file"
BIGQUERY = "bigquery"
_MAX_LENGTH = 1024


def safe(namespace: str) -> str:
    """Fit Marquez's pattern: one namespace outside it breaks the listing for every user."""
    return re.sub(r"[^A-Za-z0-9_.:/@+-]", "_", namespace)[:_MAX_LENGTH] or "_"


def server(scheme: str, host: str, port: int | str | None = None) -> str:
    """`scheme://host:port`, with the host as written and the scheme's usual port by default."""
    port = port or databases.named(scheme).port
    return safe(f"{scheme}://{host}:{port}" if port else f"{scheme}://{host}")


def typed(text: str) -> str:
    """A namespace that a user typed, spelled as a loader's is. Take credentials off first.

    >>> typed("PostgreSQL+psycopg://db/shop")
    'postgres://db:5432'
    """
    written, is_url, rest = text.strip().partition("://")
    scheme = databases.named(written.lower().partition("+")[0]).scheme
    if scheme not in (kind.scheme for kind in databases.DATABASES):
        return safe(text.strip().rstrip("/"))
    if scheme in ("duckdb", "sqlite") and rest:
        return safe(f"{scheme}://{rest}")
    address = rest.partition("/")[0]
    if scheme == BIGQUERY or not (is_url and address):
        return scheme
    if scheme == "snowflake":
        return snowflake(re.sub(r"(\.snowflakecomputing\.com)?(:443)?$", "", address))
    host, port = re.split(r"(?::(\d*))?$", address, maxsplit=1)[:2]
    return server(scheme, host, port)


def snowflake(account: str) -> str:
    """`org-account` is complete. A locator gains its default region and cloud."""
    first, *rest = account.split(".")
    if "-" in first:
        return safe(f"snowflake://{first}")
    return safe("snowflake://" + ".".join([first, *rest, *["us-west-1", "aws"][len(rest) :]]))


def s3(bucket: str, endpoint: str = "") -> str:
    """Another store with S3's API has buckets of its own, so its address comes first."""
    is_amazon = not endpoint or re.search(
        r"\.amazonaws\.com(\.cn)?(:\d+)?$", endpoint, re.IGNORECASE
    )
    return safe(f"s3://{bucket}" if is_amazon else f"s3://{endpoint}/{bucket}")


def duckdb(path: str) -> str:
    """The path as written, less a MotherDuck token."""
    return safe(f"duckdb://{path.partition('?')[0]}")
