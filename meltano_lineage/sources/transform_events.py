"""A job after loading, as the parts of an event."""

from __future__ import annotations

from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from meltano_lineage.core.datasets import Dataset, DatasetName, Origin
from meltano_lineage.core.transforms import Transform
from meltano_lineage.events import facets
from meltano_lineage.events.envelope import (
    Event,
    content_run_id,
    facet,
    present,
    run_event,
    timestamp,
)
from meltano_lineage.settings import Settings, naming
from meltano_lineage.settings.labels import label
from meltano_lineage.sources.stored_literals import without_literals

_Entry = dict[str, Any]
_MOST_KEPT = 600
"""Jobs whose event parts stay in memory, at some 50 kB each."""


class EventParts(NamedTuple):
    job: _Entry
    inputs: list[_Entry]
    outputs: list[_Entry]


class TransformEntries:
    """Applies the user's overrides and labels, which may have changed since the job was stored."""

    def __init__(self, settings: Settings, plugin: str | None = None) -> None:
        self.settings, self._plugin = settings, plugin
        self._names: dict[DatasetName, DatasetName] = {}
        self._last: dict[str, tuple[Transform, EventParts]] = {}

    def name(self, name: DatasetName) -> DatasetName:
        if name not in self._names:
            self._names[name] = naming.name_table(self.settings, self._plugin, name)
        return self._names[name]

    def entry(self, dataset: Dataset) -> _Entry:
        named = replace(
            dataset,
            name=self.name(dataset.name),
            origins={column: self._origins(of) for column, of in dataset.origins.items()},
            row_origins=self._origins(dataset.row_origins),
        )
        label(self.settings, named)
        return facets.dataset_entry(named)

    def _origins(self, origins: list[Origin]) -> list[Origin]:
        return [replace(origin, dataset=self.name(origin.dataset)) for origin in origins]

    def parts(self, transform: Transform, name: str) -> EventParts:
        """A job is mostly as it was in its last run."""
        if (last := self._last.get(name)) and last[0] == transform:
            return last[1]
        parts = self._parts(transform, name)
        if last or len(self._last) < _MOST_KEPT:
            self._last[name] = transform, parts
        return parts

    def _parts(self, transform: Transform, name: str) -> EventParts:
        transform = without_literals(transform)
        tags = [
            {"key": tag.key, "value": tag.value, "source": transform.integration}
            for tag in transform.tags
        ]
        described = transform.description
        job_facets = present(
            jobType=facets.job_type(transform.integration, transform.kind),
            sql=facet("SQLJobFacet", query=transform.sql) if transform.sql else None,
            documentation=facet("DocumentationJobFacet", description=described)
            if described
            else None,
            tags=facet("TagsJobFacet", tags=tags) if tags else None,
            meltano_transform=facet(
                "MeltanoTransformJobFacet",
                location=transform.location,
                learnedFrom=transform.learned,
                gaps=facets.gaps(transform.gaps),
            ),
        )
        return EventParts(
            {"namespace": self.settings.job_namespace, "name": name, "facets": job_facets},
            list(map(self.entry, transform.inputs)),
            list(map(self.entry, transform.outputs)),
        )

    def definition_event(self, transform: Transform, name: str, time: datetime) -> Event:
        """A job that is not seen to run, as a run: catalogs drop job events, or their columns."""
        job, inputs, outputs = parts = self._parts(transform, name)
        job["facets"]["meltano_transform"]["isDefinition"] = True
        run = {"runId": content_run_id(parts), "facets": {}}
        return run_event("COMPLETE", timestamp(time), run, job, inputs, outputs)
