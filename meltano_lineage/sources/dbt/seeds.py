"""A seed's columns, from the header of its CSV file."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from meltano_lineage.core.databases import DatabaseKind
from meltano_lineage.sources.dbt.artifacts import Checksum, DbtNode


def seed_header(node: DbtNode, file: Path, loaded: datetime) -> list[str] | None:
    """None if the file cannot be read, or is no longer the one that dbt loaded."""
    try:
        with file.open("rb") as stream:
            content = stream.read(2**21)
        # Of a seed over 1 MiB, dbt notes only the path.
        is_large = isinstance(node.checksum, Checksum) and node.checksum.name == "path"
        is_newer = is_large and file.stat().st_mtime > loaded.timestamp()
        if is_newer or node.differs_from(content):
            return None
        text = io.StringIO(content.decode("utf-8-sig", "replace"), newline="")
        header = next(csv.reader(text, delimiter=node.config.delimiter or ","), [])
    except (OSError, csv.Error, TypeError):
        return None
    # dbt makes up names for blank and repeated ones.
    return header if all(header) and len(set(header)) == len(header) else None


def stored_case(node: DbtNode, kind: DatabaseKind) -> Callable[[str], str]:
    """dbt quotes a seed's columns, except in Snowflake or where it is told not to."""
    quoted = node.config.quote_columns
    if kind.case == "upper" and not quoted:
        return str.upper
    if kind.dialect == "redshift" or (kind.dialect == "postgres" and quoted is False):
        return str.lower
    return str
