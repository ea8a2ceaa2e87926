"""The parts of Superset's answers that are read."""

from __future__ import annotations

from contextlib import suppress

import msgspec
from msgspec import Struct, field

from meltano_lineage.sources.bi.api import Json, Reference


class Owner(Struct):
    first_name: str | None = None
    last_name: str | None = None


class Label(Struct):
    name: str
    type: int | str | None = None
    """Superset makes tags of its own for owners, types and favourites."""


class ListedDashboard(Struct):
    id: int
    url: str
    uuid: str | None = None
    dashboard_title: str | None = None
    slug: str | None = None
    published: bool | None = None
    owners: list[Owner] = field(default_factory=list)
    tags: list[Label] = field(default_factory=list)


class DashboardDetail(Struct):
    json_metadata: str | None = None
    charts: list[str | None] = field(default_factory=list)
    """The titles of all its charts, those hidden from this user too."""


class ListedChart(Struct):
    id: int
    slice_name: str | None = None
    description: str | None = None
    viz_type: str | None = None
    params: str | None = None
    datasource_id: int | None = None
    datasource_type: str | None = None
    dashboards: list[Reference] = field(default_factory=list)


class DatasetColumn(Struct):
    column_name: str
    expression: str | None = None
    type: str | None = None
    description: str | None = None


class SavedMetric(Struct):
    metric_name: str
    expression: str


class DatabaseReference(Reference):
    database_name: str


class DatasetDetail(Struct):
    id: int
    table_name: str
    database: DatabaseReference
    columns: list[DatasetColumn]
    metrics: list[SavedMetric]
    sql: str | None = None
    description: str | None = None


def embedded(text: str | None) -> Json | None:
    """An object that Superset keeps as text, and lets people edit. None if it is not one."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(text or "{}", type=Json)
    return None
