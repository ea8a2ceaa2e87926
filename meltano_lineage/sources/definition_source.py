"""The common part of sources whose jobs exist without running, such as charts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.events import Event
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.source import Audience, Finding, Refresh, Summary
from meltano_lineage.sources.transform_events import definition_event
from meltano_lineage.store.evidence.definitions import Definition
from meltano_lineage.store.evidence.tables import FilledTables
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

    def replace(self, transforms: Iterable[Transform], refresh: Refresh) -> None:
        runs, environment = self.context.runs, self.context.environment
        refresh.reading.changed |= replace_definitions(runs, self.name, environment, transforms)

    def events(self, stored: Definition, audience: Audience) -> Iterator[Event]:
        settings = self.context.settings_of(stored.run.environment)
        yield definition_event(stored.setup.transform, stored.job, stored.run.started, settings)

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

    def check(self, selection: Selection) -> Iterator[Finding]:
        yield from ()
