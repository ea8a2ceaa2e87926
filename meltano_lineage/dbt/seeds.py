"""A seed's columns, from the header of its CSV file."""

from __future__ import annotations

import csv
import hashlib
import io
from pathlib import Path

from meltano_lineage.dbt.artifacts import Node


def seed_header(node: Node, file: Path) -> list[str] | None:
    """None if the file cannot be read, or is no longer the one that dbt loaded."""
    try:
        with file.open("rb") as stream:
            # dbt takes no checksum of a seed over 1 MiB.
            content = stream.read(2**21)
        if node.checksum.name == "sha256" and node.checksum.checksum not in _checksums(content):
            return None
        text = io.StringIO(content.decode("utf-8-sig", "replace"), newline="")
        return next(csv.reader(text, delimiter=node.config.delimiter or ","), None)
    except (OSError, csv.Error, TypeError):
        return None


def _checksums(content: bytes) -> set[str]:
    """Versions of dbt differ in whether they strip the file and change its line ends."""
    forms = {content, content.replace(b"\r\n", b"\n")}
    return {hashlib.sha256(f).hexdigest() for form in forms for f in (form, form.strip())}
