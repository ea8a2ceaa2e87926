"""The record of one plugin as it starts. It is a stored format: add only optional fields."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.singer.streammaps.model import MapperKind, StreamMaps

EVENT = "Lineage record"
VERSION: Literal[1] = 1

Role = Literal["extractor", "mapper", "loader"]


@dataclass(eq=False, repr=False)
class PluginRecord:
    version: Literal[1]
    role: Role
    position: int
    """How many plugins of its block started before it. A hole shows that a record is missing."""
    name: str
    package: str
    """The name of its root ancestor."""
    variant: str | None = None
    installed: list[str] = field(default_factory=list)
    """The distributions and repositories in its `pip_url`."""
    executable: str = ""
    directory: str = ""
    """What relative paths resolve against."""
    settings: dict[str, Any] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    """The names of its other settings. A rule that needs one must not take it for unset."""
    catalog: list[CatalogStream] = field(default_factory=list)
    mapping: str | None = None
    maps: dict[MapperKind, StreamMaps] = field(default_factory=dict)
    """What its config means to each known kind of mapper that accepts it."""
    may_rename: bool = False
    declares_maps: bool = False
    """It has the capability `stream-maps`."""
    lost_nulls: list[str] = field(default_factory=list)
    """The entries of its `stream_maps` that Meltano left out for being null."""
    gaps: list[tuple[str, str]] = field(default_factory=list)
    """What could not be read, each with its fix."""
    installed_version: str | None = None
    """That of the distribution that has its executable."""
