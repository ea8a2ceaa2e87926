"""Decoded jobs repeat each other's names and columns. Holding those once halves their memory."""

from __future__ import annotations

from msgspec.structs import force_setattr

from meltano_lineage.core.datasets import Column, DatasetName
from meltano_lineage.core.transforms import Transform


class Repeats:
    """The jobs come to share their lists of columns, so none of those may be changed."""

    def __init__(self) -> None:
        self._names: dict[DatasetName, DatasetName] = {}
        self._columns: dict[tuple[Column, ...], list[Column]] = {}

    def shared(self, job: Transform) -> Transform:
        """The same job, with earlier jobs' objects in place of its equal ones."""
        for table in (*job.inputs, *job.outputs):
            if columns := table.columns:
                table.columns = self._columns.setdefault(tuple(columns), columns)
            for origins in table.origins.values():
                for origin in origins:
                    name = self._names.setdefault(origin.dataset, origin.dataset)
                    force_setattr(origin, "dataset", name)
        return job
