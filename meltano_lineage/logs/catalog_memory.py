"""What earlier runs in a log tell about the catalog that Meltano keeps for an extractor."""

from __future__ import annotations

import hashlib
from datetime import datetime

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from meltano_lineage.store.evidence.runs import LoggedColumns, PipelineRun

DISCOVERY = "Running catalog discovery"
_MOST_SETUPS = 20


class NamedColumns(Struct, omit_defaults=True):
    """The columns that runs with one cached catalog and one config have named."""

    read: list[LoggedColumns] = field(default_factory=list)
    written: list[LoggedColumns] = field(default_factory=list)


class CatalogMemory(Struct, omit_defaults=True):
    discovered: datetime | None = None
    columns: dict[str, NamedColumns] = field(default_factory=dict)
    """By a hash of what the run was given, the most recent last."""

    def complete(self, run: PipelineRun, discovery: datetime | None) -> None:
        """Add to a run that has ended. `discovery` is when its own was logged, if it was."""
        if run.command == "run" and not run.records:
            run.catalog_cached = discovery is None
            run.catalog_discovered = discovery or self.discovered
        if run.catalog_cached:
            self._carry_over(run)
        elif run.command == "run":  # `el` discovers into a folder of its own.
            self.discovered, self.columns = run.catalog_discovered, {}

    def _carry_over(self, run: PipelineRun) -> None:
        """Only the first run after a change adds a column, and only one with rows inserts it."""
        given = (run.environment, run.loader, run.mappers, run.records, run.catalog_discovered)
        key = hashlib.sha256(msgspec.json.encode(given)).hexdigest()[:16]
        earlier = self.columns.pop(key, None) or NamedColumns()
        run.columns_read += _still_true(earlier.read, run.columns_read)
        run.columns_written += _still_true(earlier.written, run.columns_written)
        added = [each for each in run.columns_read if each.kind == "added"]
        if added or run.columns_written:
            self.columns[key] = NamedColumns(added, run.columns_written.copy())
        if len(self.columns) > _MOST_SETUPS:
            del self.columns[next(iter(self.columns))]


def _still_true(earlier: list[LoggedColumns], own: list[LoggedColumns]) -> list[LoggedColumns]:
    """Those that the run's own lists neither repeat nor replace."""
    replaced = {(each.stream, each.table) for each in own if each.kind == "all"}
    replaced.discard((None, ()))  # One that names no table may be another table's.
    repeated = set(own)
    return [
        replace(each, earlier=True)
        for each in earlier
        if (each.stream, each.table) not in replaced
        and replace(each, earlier=False) not in repeated
    ]
