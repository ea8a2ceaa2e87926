"""A seed's columns, from the header of its CSV file."""

from __future__ import annotations

import csv
import hashlib
import io
from pathlib import Path

from meltano_lineage.dbt.artifacts import Checksum, Node


def seed_header(node: Node, file: Path) -> list[str] | None:
    """None if the file cannot be read, or is no longer the one that dbt loaded."""
    try:
        with file.open("rb") as stream:
            # dbt takes no checksum of a seed over 1 MiB.
            content = stream.read(2**21)
        if _has_changed(content, node.checksum):
            return None
        text = io.StringIO(content.decode("utf-8-sig", "replace"), newline="")
        return next(csv.reader(text, delimiter=node.config.delimiter or ","), None)
    except (OSError, csv.Error, TypeError):
        return None


def _has_changed(content: bytes, loaded: Checksum | str | None) -> bool:
    """Versions of dbt differ in whether they strip the file and change its line ends."""
    if not isinstance(loaded, Checksum) or loaded.name != "sha256":
        return False
    forms = {content, content.replace(b"\r\n", b"\n")}
    forms |= {form.strip() for form in forms}
    return all(hashlib.sha256(form).hexdigest() != loaded.checksum for form in forms)
