"""The best that this machine knows of each model: from a manifest on disk, the snapshot or a run.

A model is judged only by SQL that was compiled from its file as it is now.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Gap
from meltano_lineage.core.transforms import Transform
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.lines import utc
from meltano_lineage.project import Project
from meltano_lineage.recorder.dbt_projects import PROJECT_FILE, DbtProject
from meltano_lineage.recorder.dbt_records import ProfileOutput
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest, read_artifact
from meltano_lineage.sources.dbt.planning.files import DbtFiles
from meltano_lineage.sources.dbt.planning.known import (
    COMPILE_FIX,
    OUTDATED,
    CompiledDbt,
    KnownDbt,
    KnownNode,
    without_code,
)
from meltano_lineage.sources.dbt.projects import find_projects
from meltano_lineage.sources.snapshot import part_name, snapshot_fix
from meltano_lineage.sources.source import Planning
from meltano_lineage.store.evidence.dbt import DbtEvidence


class DbtUpdate:
    """`runs` are the plugin's commands that the graph holds, oldest first.

    `renamed` is what the snapshot has of this dbt project under a plugin that is gone.
    `vouched` is `assume_unchanged`: then, before any snapshot, newer YAML counts as unchanged.
    """

    def __init__(
        self,
        planning: Planning,
        dbt: DbtProject,
        runs: list[DbtEvidence],
        renamed: KnownDbt | None,
        *,
        vouched: bool,
    ) -> None:
        self._vouched = vouched
        self._planning, self._dbt, self._runs = planning, dbt, runs
        self._part = part_name(planning.environment, "dbt", dbt.plugin)
        self._before = planning.snapshot.get(self._part, KnownDbt) or renamed or KnownDbt()
        self._built: dict[str, tuple[Transform, datetime]] = {
            node: (each.setup.nodes[node], each.run.started) for each in runs for node in each.parts
        }
        self._files = DbtFiles(dbt, dbt.directory)

    def apply(self) -> None:
        before, manifest = self._before, self._manifest()
        if not (manifest or before.nodes):
            if (self._dbt.directory / PROJECT_FILE).is_file():
                reason = f"The models of {self._dbt.plugin} are not known, so they were not judged."
                fix = f"{snapshot_fix(self._planning.environment)} Or run `dbt compile` first."
                self._planning.unseen.append(Gap(reason, fix))
            return
        known = replace(before)
        if manifest:
            known = CompiledDbt(
                adapter=manifest.metadata.adapter_type,
                project=manifest.metadata.project_name,
                manifest=manifest,
            )
        known.verb = self._verb() or before.verb
        known.profile, known.cloned_profile = self._profiles()
        known.nodes = dict(self._nodes(manifest, known.project))
        known.catalogued, known.dated = self._catalogued(known)
        for each in (each for each in known.nodes.values() if each.is_outdated):
            self._note_unjudged(each.node.file)
        self._note_deleted_parents(known)
        known.files = dict(self._other_files(known, manifest))
        self._planning.snapshot.put(self._part, known)

    def _manifest(self) -> Manifest | None:
        """Environments often share one target folder, so its manifest may be another's."""
        folders = (self._dbt.target_path, dataclasses.replace(self._dbt, variables={}).target_path)
        files = [file for folder in folders if (file := folder / "manifest.json").is_file()]
        newest = max(files, key=_written, default=None)
        if not (newest and (manifest := read_artifact(newest, Manifest, COMPILE_FIX))):
            return None
        tables = {i: t.outputs[0].name.name for i, (t, _) in self._built.items() if t.outputs}
        tables = {i: each.node.relation for i, each in self._before.nodes.items()} | tables
        shared = [(node, tables[i]) for i, node in manifest.nodes.items() if i in tables]
        if shared and all(node.relation.casefold() != name.casefold() for node, name in shared):
            reason = f"The manifest of {self._dbt.plugin} is for another target, and was not used."
            self._planning.unseen += [] if self._before.nodes else [Gap(reason, COMPILE_FIX)]
            return None
        is_active = self._planning.environment == self._planning.project.active_environment
        return manifest if shared or is_active or self._planning.is_only_environment else None

    def _catalogued(self, known: KnownDbt) -> tuple[dict[str, list[Column]], list[str]]:
        found, dated = dict(self._before.catalogued), set(self._before.dated)
        sources = {n.node.relation.casefold() for n in known.nodes.values() if not n.node.is_built}
        for each in self._runs:
            jobs = [each.setup.nodes[node] for node in each.parts]
            read = {table.name.name.casefold() for job in jobs for table in job.inputs}
            built = {table.name.name.casefold() for job in jobs for table in job.outputs}
            renewed = (read & sources) | built
            found = {k: v for k, v in found.items() if k not in renewed} | each.setup.catalogued
            dated = dated - renewed - each.setup.catalogued.keys() | {*each.setup.dated}
        names = sorted(found.keys() & known.tables())
        return {name: found[name] for name in names}, [name for name in names if name in dated]

    def _verb(self) -> str | None:
        """`build` and `run` give a model's job different names."""
        tasks = (task for job in self._planning.project.jobs.values() for task in job)
        blocks = {block for task in tasks for block in task}
        named = [verb for verb in ("build", "run") if f"{self._dbt.plugin}:{verb}" in blocks]
        ran = [each.run.verb for each in reversed(self._runs) if each.run.verb in ("build", "run")]
        return next(iter(ran + named), None)

    def _profiles(self) -> tuple[ProfileOutput | None, ProfileOutput | None]:
        planning, before = self._planning, self._before
        cloned = cloned_profile(planning.project, planning.environment, self._dbt.plugin)
        here = self._dbt.output()
        if here == cloned == before.cloned_profile:
            return before.profile, cloned
        return (None, None) if here == cloned else (here, cloned)

    def _nodes(
        self, manifest: Manifest | None, project: str | None
    ) -> Iterator[tuple[str, KnownNode]]:
        parsed = manifest.nodes | manifest.sources if manifest else {}
        before = self._before.nodes
        for unique_id in sorted(parsed.keys() | before.keys()):
            node, known = parsed.get(unique_id), before.get(unique_id)
            either = node or (known and known.node)
            if not either or not (either.is_built or either.resource_type == "source"):
                continue
            is_own = either.is_built and either.package_name == (project or self._dbt.name)
            if is_own and all(self._files.is_deleted(n) for n in (node, known and known.node) if n):
                continue
            if node is None and manifest and not (is_own and self._is_newer(either, manifest)):
                continue
            yield unique_id, self._best(node, known, either, is_own=is_own)

    def _best(
        self, node: DbtNode | None, known: KnownNode | None, either: DbtNode, *, is_own: bool
    ) -> KnownNode:
        def is_current(candidate: DbtNode) -> bool:
            return not (is_own and self._files.has_changed(candidate))

        earlier = known.lineage if known else None
        fresh = node if node and is_current(node) else None
        if fresh and not _lacks_sql(fresh):
            return KnownNode(fresh, earlier)
        if known and is_current(known.node) and not known.is_outdated:
            is_same = not fresh or without_code(fresh) == known.node
            return known if is_same or not fresh else replace(known, node=fresh, reads="")
        lineage, built = self._built.get(either.unique_id, (earlier, None))
        is_built = fresh and built and self._changed(fresh.file) < built.timestamp()
        return KnownNode(either, lineage, is_outdated=not is_built)

    def _other_files(self, known: KnownDbt, manifest: Manifest | None) -> Iterator[tuple[str, str]]:
        """Each with the digest that it had when it was last judged."""
        own = {each.node.file for each in known.nodes.values() if each.node.is_built}
        is_compiled = not any(_lacks_sql(each.node) for each in known.nodes.values())
        built = min((time.timestamp() for _, time in self._built.values()), default=0)
        parsed = utc(manifest.metadata.generated_at).timestamp() if manifest else 0
        for name in (name for name in self._files.names if name not in own):
            digest = self._files.digest(name)
            judged = parsed if is_compiled or name.endswith("ml") else min(built, parsed)
            if digest != self._before.files.get(name) and self._changed(name) > judged:
                self._note_unjudged(name)
                digest = self._before.files.get(name, "")
            yield name, digest
        for name, digest in self._before.files.items() if not manifest else ():
            if self._files.content(name) is None:
                self._note_unjudged(name)
                yield name, digest

    def _note_deleted_parents(self, known: KnownDbt) -> None:
        deleted = {i: n.node for i, n in self._before.nodes.items() if i not in known.nodes}
        for node in (each.node for each in known.nodes.values() if not each.is_outdated):
            for parent in (deleted[i] for i in node.depends_on.nodes if i in deleted):
                reason = f"{node.name} reads {parent.name}, which is gone, so dbt would not start."
                self._planning.notes.append(Gap(reason, "Put it back, or change what reads it."))

    def _is_newer(self, node: DbtNode, manifest: Manifest) -> bool:
        return self._changed(node.file) > utc(manifest.metadata.generated_at).timestamp()

    def _changed(self, name: str) -> float:
        is_vouched = self._vouched and not self._before.nodes and name.endswith("ml")
        with suppress(OSError):
            return 0 if is_vouched else _written(self._dbt.directory / name)
        return 0

    def _note_unjudged(self, name: str) -> None:
        self._planning.unseen.append(
            Gap(f"{self._files.shown(name)}: {OUTDATED.reason}", OUTDATED.fix)
        )


def cloned_profile(project: Project, environment: str | None, plugin: str) -> ProfileOutput | None:
    """What a fresh clone reads: it has no variables, and no profile outside the project."""
    for dbt in find_projects(project.as_cloned(), environment):
        with suppress(SetupError):
            file = dbt.profiles_file
            if dbt.plugin == plugin and file and file.resolve().is_relative_to(project.root):
                return dbt.output()
    return None


def _lacks_sql(node: DbtNode) -> bool:
    """A manifest has compiled SQL only for the nodes that its command selected."""
    return node.is_query and not node.is_ephemeral and not node.compiled_code


def _written(file: Path) -> float:
    return file.stat().st_mtime
