"""What may be claimed of a connector in a version whose names are not those of its rule."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.sources.pipelines.connectors.config import Config, UnresolvedError, naming_fix
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn, Tables
from meltano_lineage.store.evidence.pipelines import Connector


class Versions(NamedTuple):
    """The versions in which some of a rule's names hold, and which names those are."""

    first: str
    """`1.2+git` is the branch that is ahead of the release 1.2."""
    last: str | None = None
    dataset: Callable[[Config, str], bool] = lambda _config, _stream: False
    """Whether other versions may name this stream's dataset differently."""
    column: Callable[[Config, LoadedColumn, JsonSchema], bool] = lambda *_: False
    """Whether they may rename or lack this column of a stream with that schema."""

    def exclude(self, installed: str | None) -> bool:
        """An unknown version is taken for the one that the Hub installs."""
        try:
            version = Version(installed or "")
        except InvalidVersion:
            return False
        return not Version(self.first) <= version <= (Version(self.last) if self.last else version)


def check_dataset(ranges: Iterable[Versions], config: Config, stream: str) -> None:
    """Raise unless the installed version names the stream's dataset as the rule does."""
    for versions in ranges:
        if versions.exclude(config.connector.version) and versions.dataset(config, stream):
            gap = _gap(config.connector, versions, "its datasets")
            raise UnresolvedError(
                gap.reason, f"Install one of those, or {naming_fix(config.connector.name)}"
            )


def shared_columns(
    ranges: Iterable[Versions], config: Config, stream: str, schema: JsonSchema, tables: Tables
) -> tuple[Tables, list[Gap]]:
    """The tables with only those columns that the installed version is known to make."""
    gaps = []
    for versions in (each for each in ranges if each.exclude(config.connector.version)):
        columns = (column for table in tables.values() for column in table)
        if unsure := [column for column in columns if versions.column(config, column, schema)]:
            tables = {path: [c for c in tables[path] if c not in unsure] for path in tables}
            names = ", ".join(column.name for column in unsure)
            gaps.append(_gap(config.connector, versions, f"these columns of {stream}: {names}"))
    return tables, gaps


def _gap(connector: Connector, versions: Versions, what: str) -> Gap:
    known = f"{versions.first} to {versions.last}" if versions.last else f"from {versions.first} on"
    return Gap(
        f"{connector.name} is at version {connector.version}, and only versions {known} "
        f"are known to give the rule's names to {what}.",
        "Install one of those.",
    )
