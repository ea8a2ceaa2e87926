"""The jobs of a BI server: each makes one dataset, such as a chart or a dashboard."""

from __future__ import annotations

import re
from collections.abc import Iterable

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.urls import parse_url
from meltano_lineage.settings.labels import as_tags

_LONGEST_TITLE = 100


def server_namespace(scheme: str, url: str) -> str:
    parts = parse_url(url)
    return namespaces.server(scheme, parts.address.lower() if parts else "unknown")


def item_name(namespace: str, kind: str, number: int, title: str) -> DatasetName:
    """The id makes it unique. The title comes last, so that it alone finds it."""
    return DatasetName(namespace, f"{kind}.{number}.{_slug(title)}")


def items_of(jobs: Iterable[Transform], namespace: str, kind: str) -> dict[int, Transform]:
    """By id, the jobs whose outputs `item_name` has named."""
    outputs = ((job, each.name) for job in jobs for each in job.outputs)
    parts = ((job, name.name.split(".")) for job, name in outputs if name.namespace == namespace)
    return {int(name[1]): job for job, name in parts if name[0] == kind}


class ItemJob:
    """Gathers what one item, such as a chart, reads. `server` is a title such as Superset."""

    def __init__(self, server: str, output: Dataset, kind: str, title: str) -> None:
        self._server, self.output, self.kind, self.title = server, output, kind, title
        self.inputs: list[Dataset] = []
        self.gaps: list[Gap] = []

    def show(self, number: int, item: ItemJob) -> None:
        """Give a dashboard a column for one of the items on it."""
        columns, shown = self.output.columns or [], item.output
        name = _slug(item.title)
        name = f"{name}-{number}" if any(column.name == name for column in columns) else name
        self.output.columns = [*columns, Column(name, item.kind.lower(), item.title)]
        self.inputs.append(shown)
        if shown.columns:
            self.output.origins[name] = [Origin(shown.name, each.name) for each in shown.columns]

    def transform(self, sql: str | None = None, tags: Iterable[str] = ()) -> Transform:
        output, what = self.output, f"{self._server}'s {self.kind.lower()} {self.title!r}"
        output.row_origins = list(dict.fromkeys(output.row_origins))
        output.tags = as_tags(dict.fromkeys(tags, True))
        return Transform(
            name=f"{self._server.lower()}.{output.name.name}",
            integration=self._server.upper(),
            kind=self.kind,
            inputs=self._whole_inputs(),
            outputs=[output],
            sql=sql,
            description=self.title,
            tags=output.tags,
            learned=[what],
            gaps=[Gap(f"{what}: {gap.reason}", gap.fix) for gap in dict.fromkeys(self.gaps)],
        )

    def other_tables(self) -> dict[DatasetName, Dataset]:
        """Those that an origin may name, though they are not among the inputs."""
        return {}

    def _whole_inputs(self) -> list[Dataset]:
        """Each once, and with every column that an origin names."""
        known = self.other_tables()
        inputs = {each.name: {c.name: c for c in each.columns or ()} for each in self.inputs}
        for origins in (*self.output.origins.values(), self.output.row_origins):
            for origin in origins:
                if origin.dataset not in inputs:
                    table = known.get(origin.dataset) or Dataset(origin.dataset)
                    inputs[origin.dataset] = {c.name: c for c in table.columns or ()}
                inputs[origin.dataset].setdefault(origin.column, Column(origin.column, UNTYPED))
        return [Dataset(name, list(columns.values()) or None) for name, columns in inputs.items()]


def _slug(title: str) -> str:
    return "_".join(re.findall(r"\w+", title.casefold()))[:_LONGEST_TITLE] or "untitled"
