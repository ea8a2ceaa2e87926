"""Superset's dashboards, their charts and their datasets, as jobs with column lineage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from msgspec import Struct

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.kinds import Kind
from meltano_lineage.core.transforms import Transform
from meltano_lineage.settings.utility import SupersetServer
from meltano_lineage.sources.bi.api import Json, ServerError
from meltano_lineage.sources.bi.connections import matches
from meltano_lineage.sources.bi.jobs import ItemJob, item_name, server_namespace
from meltano_lineage.sources.superset import answers, form_data
from meltano_lineage.sources.superset.answers import ListedChart, ListedDashboard
from meltano_lineage.sources.superset.client import Client, read
from meltano_lineage.sources.superset.datasets import SupersetDataset
from meltano_lineage.sources.superset.form_data import Request, Term, items, objects
from meltano_lineage.sources.superset.locations import Locator
from meltano_lineage.sql.cache import Analyser

_CHART_FIELDS = [f.replace("dashboards", "dashboards.id") for f in ListedChart.__struct_fields__]
_GIVE_RIGHTS = "The user may lack rights: give it the Alpha role, or access to the datasets."


class Dashboard(Struct, frozen=True):
    id: int
    uuid: str | None
    title: str
    url: str
    owners: list[str]
    """Their full names. Superset shows no addresses here."""
    tags: list[str]
    tables: list[DatasetName]
    """The real tables behind its charts and filters."""
    gaps: list[Gap]
    """Its own, its charts' and their datasets'. With any, `tables` may lack some."""


def read_superset(client: Client, server: SupersetServer, analyser: Analyser) -> list[Transform]:
    """Raises LineageError if the server cannot be read whole, or shows nothing."""
    return _Reader(client, server, analyser).transforms()


def dashboards(client: Client, server: SupersetServer, analyser: Analyser) -> list[Dashboard]:
    """Those that `read_superset` reads, by id."""
    return _Reader(client, server, analyser).dashboards


class _Job(ItemJob):
    """One dataset, chart or dashboard, with the datasets that it reads."""

    def __init__(self, output: Dataset, kind: str, title: str) -> None:
        super().__init__("Superset", output, kind, title)
        self.datasets: list[SupersetDataset] = []

    def read(self, dataset: SupersetDataset) -> None:
        if dataset not in self.datasets:
            self.datasets.append(dataset)
            self.inputs += dataset.read_by_charts
            self.gaps += () if dataset.own else dataset.gaps

    def add_row_origins(
        self, dataset: SupersetDataset, terms: Iterable[Term], kind: Kind = "FILTER"
    ) -> None:
        """Only columns are kept, never the expressions that compare them with values."""
        for value in map(dataset.value, terms):
            self.read(dataset)
            self.output.row_origins += (Origin(o.dataset, o.column, kind) for o in value.origins)
            self.gaps += value.gaps

    def other_tables(self) -> dict[DatasetName, Dataset]:
        return {name: t for dataset in self.datasets for name, t in dataset.mentioned.items()}


@dataclass
class _Chart:
    id: int
    job: _Job
    transform: Transform
    request: Request


class _Reader:
    def __init__(self, client: Client, server: SupersetServer, analyser: Analyser) -> None:
        self._client, self._analyser = client, analyser
        self._locator = Locator(client, server, analyser.warehouse)
        self._namespace = server_namespace("superset", client.url)
        self._dataset = cache(self._read_dataset)
        self._dataset_jobs: dict[int, Transform] = {}
        self._boards: list[Transform] = []

        wanted = self._wanted(server)
        charts: dict[int, list[_Chart]] = {board.id: [] for board in wanted}
        self._charts = []
        for listed in self._listed_charts():
            if places := [charts[board.id] for board in listed.dashboards if board.id in charts]:
                self._charts.append(self._read_chart(listed))
                for place in places:
                    place.append(self._charts[-1])
        self.dashboards = [self._read_dashboard(board, charts[board.id]) for board in wanted]

    def transforms(self) -> list[Transform]:
        charts = (chart.transform for chart in self._charts)
        return [
            *(self._dataset_jobs[key] for key in sorted(self._dataset_jobs)),
            *charts,
            *self._boards,
        ]

    def _wanted(self, server: SupersetServer) -> list[ListedDashboard]:
        visible = read(self._client.everything("/dashboard/"), list[ListedDashboard])
        if not visible:
            raise ServerError(f"Superset at {self._client.url} shows no dashboard.", _GIVE_RIGHTS)
        wanted = [
            board
            for board in visible
            if (board.published or server.drafts)
            and any(
                matches(name, glob)
                for name in (board.dashboard_title or "", *filter(None, [board.slug]))
                for glob in server.dashboards
            )
        ]
        if not wanted:
            raise ServerError(
                f"Superset at {self._client.url} shows no "
                f"{'' if server.drafts else 'published '}dashboard that `dashboards` matches.",
                f"Check `dashboards` and `drafts` in `superset`. {_GIVE_RIGHTS}",
            )
        return wanted

    def _listed_charts(self) -> list[ListedChart]:
        listed = self._client.everything("/chart/", {"columns": _CHART_FIELDS})
        if not listed:
            raise ServerError(f"Superset at {self._client.url} shows no chart.", _GIVE_RIGHTS)
        return read(listed, list[ListedChart])

    def _read_dataset(self, number: int) -> SupersetDataset | None:
        if (answer := self._client.if_allowed(f"/dataset/{number}")) is None:
            return None
        name = item_name(self._namespace, "dataset", number, str(answer.get("table_name")))
        dataset = SupersetDataset(answer, name, self._locator, self._analyser)
        if dataset.own:
            job = _Job(dataset.own, "DATASET", dataset.detail.table_name)
            job.inputs, job.gaps = list(dataset.tables.values()), dataset.gaps
            self._dataset_jobs[number] = job.transform(dataset.query.sql)
        return dataset

    def _dataset_for(self, job: _Job, number: object) -> SupersetDataset | None:
        dataset = self._dataset(int(str(number))) if str(number).isdecimal() else None
        if dataset is None:
            job.gaps.append(Gap("A dataset that it uses is deleted or hidden.", _GIVE_RIGHTS))
        return dataset

    def _read_chart(self, chart: ListedChart) -> _Chart:
        title, form = chart.slice_name or "", answers.embedded(chart.params)
        output = Dataset(item_name(self._namespace, "chart", chart.id, title), type="CHART")
        output.description = chart.description or title
        job = _Job(output, "CHART", title)
        request = form_data.request_of(chart.viz_type or "", form or {})
        if form is None:
            job.gaps.append(Gap("Its parameters are not JSON.", "Save it again in Superset."))
        elif not request.is_understood:
            reason = f"What a chart of type {chart.viz_type!r} shows is not known."
            job.gaps.append(Gap(reason, "`down` from its whole table still reaches it."))
        number = chart.datasource_id if chart.datasource_type == "table" else None
        if dataset := self._dataset_for(job, number):
            job.read(dataset)
            shown = {}
            for value in map(dataset.value, request.shown):
                shown[value.name] = Column(value.name, value.type)
                job.gaps += value.gaps
                if origins := output.origins.get(value.name, []) + value.origins:
                    output.origins[value.name] = list(dict.fromkeys(origins))
            output.columns = list(shown.values()) or None
            job.add_row_origins(dataset, request.filters)
            job.add_row_origins(dataset, request.sorted_by, "SORT")
        return _Chart(chart.id, job, job.transform(), request)

    def _read_dashboard(self, board: ListedDashboard, charts: list[_Chart]) -> Dashboard:
        answer = self._client.get(f"/dashboard/{board.id}").get("result")
        detail, title = read(answer, answers.DashboardDetail), board.dashboard_title or ""
        output = Dataset(item_name(self._namespace, "dashboard", board.id, title), type="DASHBOARD")
        job, url = _Job(output, "DASHBOARD", title), self._client.url + board.url
        output.description = f"{title} ({url})"
        output.columns = []
        for chart in charts:
            job.show(chart.id, chart.job)
        if (hidden := len(detail.charts) - len(charts)) > 0:
            job.gaps.append(Gap(f"This user cannot see {hidden} of its charts.", _GIVE_RIGHTS))
        if (metadata := answers.embedded(detail.json_metadata)) is None:
            job.gaps.append(Gap("Its metadata is not JSON.", "Correct it in its properties."))
        for native in objects((metadata or {}).get("native_filter_configuration")):
            self._read_filter(job, native, charts)

        tags = sorted(tag.name for tag in board.tags if tag.type in (1, "custom", None))
        self._boards.append(transform := job.transform(tags=tags))
        owners = (" ".join(filter(None, (o.first_name, o.last_name))) for o in board.owners)
        tables, gaps = self._tables_and_gaps([transform, *(chart.transform for chart in charts)])
        return Dashboard(board.id, board.uuid, title, url, sorted(owners), tags, tables, gaps)

    def _read_filter(self, job: _Job, native: Json, charts: list[_Chart]) -> None:
        """It takes its choices from one dataset, and filters each chart that has such a column."""
        filtered = [(c, dataset) for c in _in_scope(native, charts) for dataset in c.job.datasets]
        request = form_data.choices_of(native)
        if native.get("filterType") == "filter_time":
            for chart, dataset in filtered:
                job.add_row_origins(dataset, chart.request.time_columns)
        for target in objects(native.get("targets")):
            for name in (column.get("name") for column in objects(target.get("column"))):
                if not isinstance(name, str):
                    continue
                if own := self._dataset_for(job, target.get("datasetId")):
                    job.add_row_origins(own, [Term("column", name), *request.filters])
                    job.add_row_origins(own, request.sorted_by, "SORT")
                for _, dataset in filtered:
                    job.add_row_origins(
                        dataset, [Term("column", name)] if dataset.has_column(name) else []
                    )

    def _tables_and_gaps(self, jobs: list[Transform]) -> tuple[list[DatasetName], list[Gap]]:
        """The real tables that jobs read, themselves or through datasets, and all the gaps."""
        direct = {each.name for job in jobs for each in job.inputs}
        jobs = jobs + [job for job in self._dataset_jobs.values() if job.outputs[0].name in direct]
        names = {each.name for job in jobs for each in job.inputs}
        tables = sorted(name for name in names if name.namespace != self._namespace)
        return tables, sorted({gap for job in jobs for gap in job.gaps})


def _in_scope(native: Json, charts: list[_Chart]) -> Iterator[_Chart]:
    for scope in objects(native.get("scope")):
        is_everywhere = scope.get("rootPath") == ["ROOT_ID"]
        for chart in charts:
            is_inside = is_everywhere or chart.id in items(native.get("chartsInScope"))
            if is_inside and chart.id not in items(scope.get("excluded")):
                yield chart
