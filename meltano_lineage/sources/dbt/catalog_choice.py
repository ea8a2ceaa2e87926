"""Which catalog.json, if any, shows the database that a command built in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from meltano_lineage.core.debug import debug
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.recorder.dbt_projects import DbtProject
from meltano_lineage.recorder.dbt_records import BUILDING_VERBS, CATALOG
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest, read_artifact
from meltano_lineage.sources.dbt.catalogs import DbtCatalog
from meltano_lineage.sources.dbt.invoked import target_of_invocation
from meltano_lineage.sources.dbt.outcomes import verb_of
from meltano_lineage.store.evidence.runs import digest_of

_LAST_STEP = timedelta(minutes=2)
"""dbt writes the catalog as the command ends. `docs serve` may run while another writes one."""

KeptCatalogs = dict[str, DbtCatalog]
"""The sources of the latest catalog that a logged command wrote, by a digest of its target."""


class ChosenCatalog(NamedTuple):
    catalog: DbtCatalog
    written: Literal["after", "in the same job", "at another time"]
    """One from after the build also shows what each model's table holds."""


class _Found(NamedTuple):
    catalog: DbtCatalog
    is_proven: bool = True
    """More than its tables' names shows that it is of the build's target."""
    writer: CommandRun | None = None


class CatalogChoice:
    """`commands` share a target folder, and come oldest first. `kept` is from earlier calls."""

    def __init__(
        self,
        folder: Path,
        commands: Sequence[CommandRun],
        copy_of: Callable[[CommandRun], Path | None],
        kept: KeptCatalogs,
    ) -> None:
        self._folder, self._commands, self._copy_of, self._kept = folder, commands, copy_of, kept
        self._read, self._target_of = cache(_read), cache(target_of_invocation)

    def of(
        self, command: CommandRun, dbt: DbtProject, manifest: Manifest, built: Sequence[DbtNode]
    ) -> ChosenCatalog | None:
        others = [c for c in self._commands if c is not command and _shares_database(c, command)]
        found = [_Found(each, writer=c) for c in others if (each := self._written_by(c))]
        found += self._unlogged(command, dbt, manifest)
        found.sort(key=lambda each: each.catalog.written)
        rebuilds = [c.started for c in others if _may_rebuild(c, command)]
        for catalog, is_proven, _ in found:
            is_next = command.ended < catalog.written and all(catalog.written < t for t in rebuilds)
            if is_next and all(map(catalog.has, built)):
                return ChosenCatalog(catalog, "after" if is_proven else "at another time")
        if kept := self._kept.get(_target_digest(command)):
            found.append(_Found(kept))
        if earlier := [each for each in found if each.catalog.written <= command.ended]:
            catalog, _, writer = max(earlier, key=lambda each: each.catalog.written)
            is_ours = writer and _shares_run(writer, command)
            return ChosenCatalog(catalog, "in the same job" if is_ours else "at another time")
        debug("no dbt catalog is of this build's target", command=command.id)
        return None

    def keep(self) -> None:
        """For later calls, as the next target's catalog or `dbt clean` takes the file away."""
        for command in self._commands:
            if catalog := self._written_by(command):
                before = self._kept.get(key := _target_digest(command))
                if before is None or before.written < catalog.written:
                    self._kept[key] = catalog.of_sources()

    def _written_by(self, command: CommandRun) -> DbtCatalog | None:
        if verb_of(command, None) not in ("docs", None):
            return None
        if not (catalog := self._read((self._copy_of(command) or self._folder) / CATALOG)):
            return None
        writers = self._may_have_written(catalog)
        return catalog if len(writers) == 1 and writers[0] is command else None

    def _may_have_written(self, catalog: DbtCatalog) -> list[CommandRun]:
        return [
            each
            for each in self._commands
            if max(each.started, each.ended - _LAST_STEP) <= catalog.written <= each.ended
        ]

    def _unlogged(
        self, command: CommandRun, dbt: DbtProject, manifest: Manifest
    ) -> Iterator[_Found]:
        """By hand, dbt has none of the plugin's settings, and may write to another folder."""
        folders = [self._folder]
        with suppress(SetupError):
            folders.append(replace(dbt, variables={}).target_path)
        for folder in dict.fromkeys(folders):
            if not (catalog := self._read(folder / CATALOG)) or self._is_logged(catalog):
                continue
            target = self._target_of(catalog.metadata.invocation_id, folder, dbt.directory)
            is_proven = target is not None and target == _target(command)
            is_named_alike = is_proven or any(map(catalog.has, manifest.nodes.values()))
            if (is_proven or not target) and is_named_alike and not catalog.misplaces(manifest):
                yield _Found(catalog, is_proven)

    def _is_logged(self, catalog: DbtCatalog) -> bool:
        kept = (each.written for each in self._kept.values())
        return catalog.written in kept or bool(self._may_have_written(catalog))


def _read(file: Path) -> DbtCatalog | None:
    with suppress(SetupError):  # Then the models that needed it have gaps.
        return read_artifact(file, DbtCatalog)
    return None


def _target(command: CommandRun) -> str | None:
    return command.record.target if command.record else command.target


def _target_digest(command: CommandRun) -> str:
    output = command.record and command.record.output
    target = command.plugin, command.environment, _target(command), output
    return digest_of(msgspec.json.encode(target, order="sorted"))


def _shares_run(one: CommandRun, other: CommandRun) -> bool:
    return one.meltano_run_id is not None and one.meltano_run_id == other.meltano_run_id


def _shares_database(one: CommandRun, other: CommandRun) -> bool:
    if (one.plugin, one.environment) != (other.plugin, other.environment):
        return False
    if one.record and other.record:
        return (one.record.target, one.record.output) == (other.record.target, other.record.output)
    return one.target == other.target


def _may_rebuild(later: CommandRun, command: CommandRun) -> bool:
    """A command whose log names no nodes may have built any."""
    if later.started < command.ended or verb_of(later, None) not in BUILDING_VERBS:
        return False
    ours, theirs = (
        {node.id or node.name for node in each.nodes.values() if node.kind != "test"}
        for each in (command, later)
    )
    return not (ours and theirs and ours.isdisjoint(theirs))
