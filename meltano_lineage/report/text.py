"""Users' text, as the page's data holds it."""

from __future__ import annotations

from typing import Any

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import printable

Json = dict[str, Any]


def prose(text: str | None) -> str | None:
    """Text that may keep its lines."""
    return text and "\n".join(map(printable, text.expandtabs(4).splitlines()))


def gap_text(gap: Gap) -> dict[str, str]:
    return {"reason": printable(gap.reason), "fix": printable(gap.fix)}
