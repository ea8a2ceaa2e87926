"""What a run was meant to do. It is a stored format: add only optional fields."""

from __future__ import annotations

from dataclasses import dataclass, field

LATER = "Lineage record of later blocks"
UNREPEATABLE = "?"


@dataclass
class DbtSelection:
    """Which nodes a dbt command asks for. The default is all of them."""

    select: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    other: str = ""
    """A digest of what else narrows it, or `UNREPEATABLE` where that depends on earlier runs."""


@dataclass
class LaterBlock:
    """A pipeline or a dbt command that `meltano run` starts only if all before it complete."""

    plugin: str
    """The extractor, or dbt."""
    loader: str | None = None
    state_id_suffix: str | None = None
    verb: str | None = None
    selection: DbtSelection | None = None
