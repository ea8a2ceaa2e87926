"""What decides whether a stream's columns can be deselected. It is a part of the stream's facet."""

from __future__ import annotations

from msgspec import Struct, field


class Selectable(Struct, omit_defaults=True, rename="camel"):
    """The lists name columns of the source dataset."""

    keys: list[str] = field(default_factory=list)
    """Also those that a stream map makes keys, under its names for them."""
    replication_keys: list[str] = field(default_factory=list)
    mapped: list[str] = field(default_factory=list)
    """Those that a map's expressions read."""
    always_sent: list[str] = field(default_factory=list)
    """Those that `select` cannot remove."""
    properties: dict[str, str] = field(default_factory=dict)
    """The stream's name for each column that the dataset calls otherwise."""
    has_catalog_file: bool = False
    """Its extractor has one, and so ignores `select`."""
