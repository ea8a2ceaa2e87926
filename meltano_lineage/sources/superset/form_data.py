"""What a chart's form data asks of its dataset. A new type of chart is one row of `_CONTROLS`.

Form data keeps the controls of types that a chart once had, so only its own type's are read.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from meltano_lineage.sources.bi.api import Json


class Term(NamedTuple):
    """A column, a saved metric, or SQL."""

    kind: Literal["column", "metric", "sql"]
    text: str
    aggregate: str | None = None
    label: str | None = None


@dataclass
class Request:
    shown: list[Term] = field(default_factory=list)
    sorted_by: list[Term] = field(default_factory=list)
    filters: list[Term] = field(default_factory=list)
    time_columns: list[Term] = field(default_factory=list)
    """What a dashboard's time range applies to."""
    is_understood: bool = True


class _Controls(NamedTuple):
    columns: str = ""
    metrics: str = ""
    sorts: str = ""


_LIMIT = "timeseries_limit_metric series_limit_metric"
_RAW = _Controls("all_columns", sorts="order_by_cols")
_SERIES = _Controls("x_axis groupby", "metrics", _LIMIT)
_TIMED = _Controls("granularity_sqla groupby", "metrics", _LIMIT)
_CONTROLS = {
    viz_type: controls
    for viz_types, controls in {
        "table ag-grid-table handlebars": _Controls("groupby", "metrics percent_metrics", _LIMIT),
        "pivot_table_v2": _Controls("groupbyRows groupbyColumns", "metrics", _LIMIT),
        "echarts_timeseries echarts_timeseries_line echarts_timeseries_bar echarts_area": _SERIES,
        "echarts_timeseries_scatter echarts_timeseries_smooth echarts_timeseries_step": _SERIES,
        "mixed_timeseries": _Controls(
            "x_axis groupby groupby_b", "metrics metrics_b", f"{_LIMIT} timeseries_limit_metric_b"
        ),
        "line bar area compare horizon rose paired_ttest time_table": _TIMED,
        "time_pivot": _Controls("granularity_sqla", "metric"),
        "cal_heatmap": _Controls("granularity_sqla", "metrics"),
        "big_number": _Controls("x_axis", "metric"),
        "big_number_total pop_kpi bullet": _Controls("", "metric"),
        "pie funnel gauge_chart treemap_v2": _Controls("groupby", "metric"),
        "radar partition": _Controls("groupby", "metrics", _LIMIT),
        "heatmap_v2 waterfall": _Controls("x_axis groupby", "metric"),
        "box_plot dist_bar": _Controls("groupby columns", "metrics", _LIMIT),
        "histogram_v2": _Controls("column groupby"),
        "sunburst_v2": _Controls("columns", "metric secondary_metric"),
        "chord": _Controls("groupby columns", "metric"),
        "sankey_v2": _Controls("source target", "metric"),
        "graph_chart": _Controls("source target source_category target_category", "metric"),
        "tree_chart": _Controls("id parent name", "metric"),
        "word_cloud": _Controls("series", "metric"),
        "bubble": _Controls("entity series", "x y size"),
        "bubble_v2": _Controls("entity series", "x y size", "orderby"),
        "para": _Controls("series", "metrics secondary_metric", _LIMIT),
        "gantt_chart": _Controls(
            "start_time end_time y_axis series tooltip_columns", "tooltip_metrics", "order_by_cols"
        ),
        "world_map": _Controls("entity", "metric secondary_metric"),
        "country_map": _Controls("entity", "metric"),
        "mapbox": _Controls("all_columns_x all_columns_y groupby"),
        "deck_scatter": _Controls("spatial dimension js_columns", "point_radius_fixed"),
        "deck_grid deck_screengrid deck_hex deck_heatmap deck_contour": _Controls(
            "spatial js_columns", "size"
        ),
        "deck_arc": _Controls("start_spatial end_spatial dimension js_columns"),
        "deck_path": _Controls("line_column js_columns"),
        "deck_polygon": _Controls("line_column js_columns", "metric point_radius_fixed"),
        "deck_geojson": _Controls("geojson js_columns"),
    }.items()
    for viz_type in viz_types.split()
}
_SPATIAL = {
    "latlong": ("lonCol", "latCol"),
    "delimited": ("lonlatCol",),
    "geohash": ("geohashCol",),
}
_ANY_TIME = (None, "", "No filter")


def request_of(viz_type: str, form: Json) -> Request:
    controls = _CONTROLS.get(viz_type, _Controls())
    mode = form.get("query_mode") or ("raw" if form.get("all_columns") else "aggregate")
    if mode == "raw" and controls is _CONTROLS["table"]:
        controls = _RAW
    request = _filters_of(form)
    request.is_understood = viz_type in _CONTROLS
    for key in controls.columns.split():
        # Charts from before there was an x-axis control have their time column there.
        value = form.get(key) or (form.get("granularity_sqla") if key == "x_axis" else None)
        request.shown += (term for each in items(value) for term in _columns(each))
    for key in controls.metrics.split():
        request.shown += (term for each in items(form.get(key)) for term in _metrics(each))
    for key in controls.sorts.split():
        terms = _ordering if key == "order_by_cols" else _metrics
        request.sorted_by += (term for each in items(form.get(key)) for term in terms(each))
    if viz_type == "mixed_timeseries":
        request.filters += _filters_of({"adhoc_filters": form.get("adhoc_filters_b")}).filters
    return request


def choices_of(native: Json) -> Request:
    """How a dashboard's filter limits and sorts its own choices."""
    request = _filters_of(native)
    request.sorted_by += _metrics(native.get("sortMetric"))
    return request


def _filters_of(form: Json) -> Request:
    request = Request(time_columns=list(_columns(form.get("granularity_sqla"))))
    if form.get("time_range") not in _ANY_TIME:
        request.filters += request.time_columns
    for each in objects(form.get("adhoc_filters")):
        if each.get("expressionType") == "SQL":
            request.filters += _sql(each.get("sqlExpression"))
        elif each.get("operator") == "TEMPORAL_RANGE":
            request.time_columns += (subject := list(_columns(each.get("subject"))))
            request.filters += () if each.get("comparator") in _ANY_TIME else subject
        elif each.get("clause") != "HAVING":  # Superset applies HAVING only if it is SQL.
            request.filters += _columns(each.get("subject"))
    if not form.get("adhoc_filters"):
        request.filters += (*_sql(form.get("where")), *_sql(form.get("having")))
        request.filters += (
            t for old in objects(form.get("filters")) for t in _columns(old.get("col"))
        )
    return request


def items(value: object) -> list[Any]:
    """Most controls hold one value or a list."""
    return value if isinstance(value, list) else [value]


def objects(value: object) -> list[Json]:
    return [each for each in items(value) if isinstance(each, dict)]


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value.strip() else None


def _sql(text: object, label: object = None) -> Iterator[Term]:
    if sql := _text(text):
        yield Term("sql", sql, label=_text(label))


def _columns(value: object) -> Iterator[Term]:
    if isinstance(value, dict):
        yield from _sql(value.get("sqlExpression"), value.get("label"))
        keys = _SPATIAL.get(str(value.get("type")), ())
        yield from (Term("column", name) for key in keys if (name := _text(value.get(key))))
    elif name := _text(value):
        yield Term("column", name)


def _metrics(value: object) -> Iterator[Term]:
    if isinstance(value, dict) and value.get("type") == "metric":  # A size, fixed or by a metric.
        value = value.get("value")
    if name := _text(value):
        yield Term("metric", name)
    elif isinstance(value, dict) and value.get("expressionType") == "SQL":
        yield from _sql(value.get("sqlExpression"), value.get("label"))
    elif isinstance(value, dict) and (aggregate := _text(value.get("aggregate"))):
        for column in objects(value.get("column")):
            if name := _text(column.get("column_name")):
                yield Term("column", name, aggregate, _text(value.get("label")))


def _ordering(value: object) -> Iterator[Term]:
    """Each is JSON text, such as `["total", false]`."""
    with suppress(ValueError, RecursionError):
        for column in items(json.loads(value) if isinstance(value, str) else value)[:1]:
            yield from _columns(column)
