"""The tables and columns that are still in a destination, though their job no longer fills them.

Each source says what a run filled, as the run is stored. From then on the end of each run carries
what is left behind, in a facet of ours, so that it needs no older run.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Origin
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.events import encode, facets
from meltano_lineage.events.envelope import Facets, facet, timestamp
from meltano_lineage.settings import Settings, naming
from meltano_lineage.settings.labels import label
from meltano_lineage.sources.source import Audience, Source
from meltano_lineage.store.evidence.pipelines import Connector
from meltano_lineage.store.evidence.tables import FilledTable, FilledTables
from meltano_lineage.store.left_behind import LeftBehindStore, owner_of
from meltano_lineage.store.runs import Executed, RunStore

_MOST_DELIVERED_BYTES = 2**19
"""Kafka refuses a message of 1 MB, and a destination needs the run's end more than this facet."""


class LeftBehind:
    def __init__(
        self,
        runs: RunStore,
        sources: Mapping[str, Source],
        settings_of: Callable[[str | None], Settings],
        *,
        one_off: bool,
    ) -> None:
        self._runs, self._sources, self._settings_of = runs, sources, settings_of
        self._is_one_off = one_off
        self.store = LeftBehindStore(runs.database, one_off=one_off)
        self._facets = lru_cache(maxsize=64)(self._make_facets)

    def note(self, batch: Sequence[Executed]) -> None:
        """Account for runs that are about to be stored, in the same transaction."""
        ended = {each.run.id: each for each in batch if each.run.result != "RUNNING"}
        known = set() if self._is_one_off else self._runs.finished(ended)
        by_owner: dict[str, list[Executed]] = {}
        for stored in sorted(ended.values(), key=lambda each: each.run.started):
            if stored.run.id not in known:
                by_owner.setdefault(owner_of(stored), []).append(stored)
        for owner, found in by_owner.items():
            source = self._sources[found[0].source]
            filled = self.store.filled(owner) or self._from_stored_runs(owner, found[0])
            # A run that is read after a later one says nothing of the present.
            runs = [
                each for each in found if each.run.started >= (filled.latest or each.run.started)
            ]
            for stored in source.note_filled(runs, filled):
                has_changed = self.store.save_change(owner, stored.run.started, filled)
                if has_changed and stored.run.result != "COMPLETE" and not self._is_one_off:
                    self._runs.keep_current(stored, "left behind")
            self.store.save_filled(owner, filled)

    def facets(self, stored: Executed, audience: Audience) -> Facets:
        """For the end of a run."""
        body = self.store.encoded_at(owner_of(stored), stored.run.started)
        found, size = self._facets(body) if body else ({}, 0)
        return {} if audience == "delivery" and size > _MOST_DELIVERED_BYTES else found

    def ended_jobs(self, stored: Executed) -> Collection[str]:
        """The jobs that have left the project by now."""
        return self._at(owner_of(stored), None).ended

    def add_tables(self, owner: str, until: datetime | None, warehouse: Warehouse) -> None:
        """Call it after the owner's runs have added theirs."""
        left = self._at(owner, until)
        for name in left.dropped:
            warehouse.remove(name)
        for each in _left_tables(left):
            table, filled = each.table, warehouse.loaded_by(each.job, each.table.name)
            if warehouse.find(table.name) and (filled is None or each.is_replaced):
                continue
            columns = [*(table.columns or ()), *(() if each.is_left else filled or ())]
            whole = Dataset(table.name, columns or None)
            warehouse.add_loaded(each.job, whole, self._name(left, each))

    def drop(self, dropped: Mapping[DatasetName, set[str | None]]) -> None:
        """Forget columns that were left behind, or with None a table. Call it in a transaction."""
        for owner in self.store.owners():
            filled = self.store.filled(owner) or FilledTables()
            named = ((each, self._name(filled, each)) for each in filled.left_behind().tables)
            found = [(each, dropped[name]) for each, name in named if name in dropped]
            for each, columns in found:
                earlier = each.earlier_origins.items()
                each.earlier_origins = {name: of for name, of in earlier if name not in columns}
                if None in columns:
                    filled.tables.remove(each)
                    filled.dropped.append(each.table.name)
                elif gone := columns if each.is_left else columns & set(each.left_columns):
                    names = (other.name for other in each.table.columns or ())
                    each.table = each.keep_only([name for name in names if name not in gone])
                    each.left_columns = [name for name in each.left_columns if name not in gone]
            if found:
                self.store.correct(owner, filled)

    def _at(self, owner: str, moment: datetime | None) -> FilledTables:
        return self._runs.database.decode(
            self.store.encoded_at(owner, moment) or b"{}", FilledTables
        )

    def _from_stored_runs(self, owner: str, first: Executed) -> FilledTables:
        """The runs of a format 1 store were never accounted for. Their events stay the same."""
        filled = FilledTables(environment=first.run.environment)
        stored: Iterator[Any] = self._runs.each(
            {} if self._is_one_off else self._runs.of_owner(owner)
        )
        own = (each for each in stored if each.source == first.source and owner_of(each) == owner)
        deque(self._sources[first.source].note_filled(own, filled), maxlen=0)
        return filled

    def _name(self, owned: FilledTables, each: FilledTable) -> DatasetName:
        settings, name = self._settings_of(owned.environment), each.table.name
        if ends := each.ends:
            return naming.name_stream(settings, Connector(*ends.loader), name, ends.received)
        return naming.name_table(settings, owned.plugin, name)

    def _make_facets(self, body: bytes) -> tuple[Facets, int]:
        left = self._runs.database.decode(body, FilledTables)
        if not (left.tables or left.ended):
            return {}, 0
        tables = [
            {"job": each.job, "whole": each.is_left, "replaced": each.is_replaced}
            | self._entry(
                left, each, each.table if each.is_left else each.keep_only(each.left_columns)
            )
            for each in _left_tables(left)
        ]
        earlier = [
            {"job": each.job} | self._entry(left, each, _earlier_rows(each))
            for each in left.tables
            if each.earlier_origins
        ]
        found = {
            facets.LEFT_BEHIND: facet(
                "MeltanoLeftBehindRunFacet",
                tables=tables,
                endedJobs={job: timestamp(since) for job, since in left.ended.items()},
                **({"earlierRows": earlier} if earlier else {}),
            )
        }
        return found, len(encode(found))

    def _entry(self, left: FilledTables, each: FilledTable, table: Dataset) -> dict[str, Any]:
        """For `table`, which is a part of `each`."""
        settings, ends = self._settings_of(left.environment), each.ends
        read: dict[DatasetName, dict[str, Column]] = {}
        aliases: dict[DatasetName, DatasetName | None] = {}

        def named(origin: Origin) -> Origin:
            name = origin.dataset
            if ends:
                extractor = Connector(*ends.extractor)
                name, alias = naming.name_source(settings, extractor, name, ends.stream, ends.api)
                aliases[name] = alias
            read.setdefault(name, {})[origin.column] = Column(origin.column, UNTYPED)
            return replace(origin, dataset=name)

        origins = {column: list(map(named, of)) for column, of in table.origins.items()}
        output = Dataset(self._name(left, each), table.columns, origins)
        inputs = [Dataset(name, list(columns.values())) for name, columns in read.items()]
        for dataset in (output, *inputs):
            label(settings, dataset, alias=aliases.get(dataset.name))
        extra = {
            name: {"meltano_plugin": facets.plugin(ends.extractor[0], None, {}, alias)}
            for name, alias in aliases.items()
            if ends and alias
        }
        return {
            "inputs": [facets.dataset_entry(one, **extra.get(one.name, {})) for one in inputs],
            "output": facets.dataset_entry(output),
        }


def _left_tables(left: FilledTables) -> list[FilledTable]:
    return [each for each in left.tables if each.is_left or each.left_columns]


def _earlier_rows(each: FilledTable) -> Dataset:
    return replace(each.keep_only(list(each.earlier_origins)), origins=each.earlier_origins)
