"""The parts of Redash's answers that are read. The rest holds keys and parameters' values."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field


class RedashUser(Struct):
    groups: list[int] = field(default_factory=list)


class DataSource(Struct):
    id: int
    name: str
    type: str
    syntax: str = "sql"
    """Many that have no SQL leave this at its default."""
    options: dict[str, Any] | None = None
    groups: dict[str, bool] | None = None
    """By id. Only an administrator sees these two."""


class SavedQuery(Struct):
    id: int
    name: str
    query: str
    data_source_id: int | None = None
    description: str | None = None
    is_draft: bool = False
    is_archived: bool = False
    tags: list[str] = field(default_factory=list)
    options: Any = None
    """Redash stores whatever a client sends."""


class Visualization(Struct):
    query: SavedQuery


class Widget(Struct):
    visualization: Visualization | None = None
    restricted: bool = False


class RedashDashboard(Struct):
    id: int
    name: str
    is_draft: bool = False
    is_archived: bool = False
    tags: list[str] = field(default_factory=list)
    widgets: list[Widget] | None = None
    """None in a list."""
