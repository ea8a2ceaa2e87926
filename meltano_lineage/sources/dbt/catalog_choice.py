"""Which catalog.json, if any, shows the database as a command found or left it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from meltano_lineage.core.debug import debug
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.logs.lines import utc
from meltano_lineage.recorder.dbt_records import BUILDING_VERBS, CATALOG
from meltano_lineage.sources.dbt.artifacts import DbtNode, read_artifact
from meltano_lineage.sources.dbt.catalogs import DbtCatalog
from meltano_lineage.sources.dbt.outcomes import verb_of

_LAST_STEP = timedelta(minutes=2)
"""dbt writes the catalog as the command ends. `docs serve` may run while another writes one."""


class ChosenCatalog(NamedTuple):
    catalog: DbtCatalog
    is_later: bool
    """It was written after the build, so it also shows what each model's table holds."""


class CatalogChoice:
    """Among the catalogs that `commands` wrote to one target folder. They come oldest first.

    A catalog names no server, so one that no command in the log wrote is never taken.
    """

    def __init__(
        self,
        folder: Path,
        commands: Sequence[CommandRun],
        copy_of: Callable[[CommandRun], Path | None],
    ) -> None:
        self._folder, self._commands, self._copy_of = folder, commands, copy_of
        self._read = cache(_read)

    def of(self, command: CommandRun, built: Sequence[DbtNode]) -> ChosenCatalog | None:
        others = [c for c in self._commands if c is not command and _shares_database(c, command)]
        for other in (other for other in others if other.started >= command.ended):
            if (catalog := self._written_by(other)) and all(map(catalog.has, built)):
                return ChosenCatalog(catalog, is_later=True)
            if _may_rebuild(other, command):
                break
        for other in reversed(others):
            is_just_before = other.ended <= command.started and _shares_run(other, command)
            if is_just_before and (catalog := self._written_by(other)):
                return ChosenCatalog(catalog, is_later=False)
        debug("no dbt catalog is of this build", command=command.id)
        return None

    def _written_by(self, command: CommandRun) -> DbtCatalog | None:
        if verb_of(command, None) not in ("docs", None):
            return None
        if not (catalog := self._read((self._copy_of(command) or self._folder) / CATALOG)):
            return None
        written = utc(catalog.metadata.generated_at)
        writers = [
            each
            for each in self._commands
            if max(each.started, each.ended - _LAST_STEP) <= written <= each.ended
        ]
        return catalog if len(writers) == 1 and writers[0] is command else None


def _read(file: Path) -> DbtCatalog | None:
    with suppress(SetupError):  # Then the models that needed it have gaps.
        return read_artifact(file, DbtCatalog)
    return None


def _shares_run(one: CommandRun, other: CommandRun) -> bool:
    return one.meltano_run_id is not None and one.meltano_run_id == other.meltano_run_id


def _shares_database(one: CommandRun, other: CommandRun) -> bool:
    if (one.plugin, one.environment) != (other.plugin, other.environment):
        return False
    if one.record and other.record:
        return (one.record.target, one.record.output) == (other.record.target, other.record.output)
    return _shares_run(one, other) and one.target == other.target


def _may_rebuild(later: CommandRun, command: CommandRun) -> bool:
    """A command whose log names no nodes may have built any."""
    if verb_of(later, None) not in BUILDING_VERBS:
        return False
    ours, theirs = (
        {node.id or node.name for node in each.nodes.values() if node.kind != "test"}
        for each in (command, later)
    )
    return not (ours and theirs and ours.isdisjoint(theirs))
