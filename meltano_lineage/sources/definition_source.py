"""The common part of sources whose jobs exist without running, such as charts."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import ClassVar

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import dotted
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.events import Event
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.snapshot import part_name
from meltano_lineage.sources.source import Audience, Finding, Planning, Refresh, Summary
from meltano_lineage.sources.stored_literals import without_literals
from meltano_lineage.sources.transform_events import TransformEntries
from meltano_lineage.store.evidence.definitions import Definition, DefinitionSetup, Version
from meltano_lineage.store.evidence.tables import FilledTables
from meltano_lineage.store.log_states import REMEMBER_SECONDS
from meltano_lineage.store.runs import Selection
from meltano_lineage.store.versions import replace_definitions


class DefinitionSource:
    """A subclass adds `refresh`, which reads its jobs and gives them to `replace`."""

    name: str
    is_remote = False
    nouns: ClassVar[Mapping[str, str]]
    """What the summary calls each kind of job."""

    def __init__(self, context: SourceContext) -> None:
        self.context = context

    def replace(
        self, transforms: Sequence[Transform], refresh: Refresh, written: float = 0
    ) -> None:
        """`written` is when the files that they come from last changed."""
        runs, environment = self.context.runs, self.context.environment
        if runs.database.is_shared and not self._has_last_word(written if transforms else None):
            return
        refresh.reading.changed |= replace_definitions(runs, self.name, environment, transforms)

    def stored_jobs(self, environment: str | None) -> list[Transform]:
        """As last read. One that is gone has no datasets."""
        runs = self.context.runs
        found = runs.each(runs.current(Selection(environment=environment, kind="definition")))
        own = (each for each in found if isinstance(each, Definition) and each.source == self.name)
        return [each.setup.transform for each in own]

    def _has_last_word(self, written: float | None) -> bool:
        """A worker with older files, or with none, yields for 30 days to one that had better."""
        database, now = self.context.runs.database, time.time()
        key = f"{self.name} definitions {self.context.environment}"
        with database.transaction():
            stored = database.document(key, tuple[float, float])
            newest, read = stored or (0, now)
            has_lapsed = now - read > REMEMBER_SECONDS
            if written is not None and (written >= newest or has_lapsed):
                database.save_document(key, (min(written, now), now))
                return True
            if stored is None:
                database.save_document(key, (newest, read))
            return has_lapsed

    def events(self, stored: Definition, audience: Audience) -> Iterator[Event]:
        entries = TransformEntries(self.context.settings_of(stored.run.environment))
        yield entries.definition_event(stored.setup.transform, stored.job, stored.run.started)

    def gaps(self, stored: Definition) -> list[Gap]:
        return stored.setup.transform.gaps

    def add_tables(self, stored: Definition, warehouse: Warehouse) -> None:
        """None, unless a subclass writes tables that SQL can read."""

    def note_filled(self, runs: Iterable[Definition], filled: FilledTables) -> Iterator[Definition]:
        """Nothing: these jobs are not seen to run."""
        yield from ()

    def summary(self, stored: Definition) -> Summary:
        transform = stored.setup.transform
        return Summary(noun=self.nouns[transform.kind] if transform.outputs else None)

    def row_counts(self, stored: Definition) -> dict[str, list[int | None]]:
        return {}

    def check(self, selection: Selection) -> Iterator[Finding]:
        yield from ()

    def update_snapshot(self, planning: Planning) -> None:
        """The last reading, if there is one: a clone cannot ask the server."""
        if own := self.stored_jobs(environment := planning.environment):
            kept = map(without_literals, own)
            ordered = sorted((each for each in kept if each.outputs), key=attrgetter("name"))
            planning.snapshot.put(part_name(environment, self.name), ordered or None)

    def plan(self, planning: Planning) -> Iterator[Definition]:
        for transform in self.planned_jobs(planning):
            job = dotted(planning.environment, transform.name)
            version = Version(
                id=planning.run_id(job),
                started=planning.started,
                job=job,
                origin=self.name,
                environment=planning.environment,
            )
            yield Definition(version, DefinitionSetup(transform))

    def planned_jobs(self, planning: Planning) -> list[Transform]:
        name = part_name(planning.environment, self.name)
        return planning.snapshot.get(name, list[Transform]) or []
