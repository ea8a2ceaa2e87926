"""The models of the revision that a plan compares with. Its snapshot may be behind its files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.project.revisions import Revision
from meltano_lineage.recorder.dbt_projects import PROJECT_FILE, DbtProject
from meltano_lineage.sources.dbt.planning.files import DbtFiles, watched
from meltano_lineage.sources.dbt.planning.known import COMPILE_FIX, CompiledDbt, KnownDbt, KnownNode
from meltano_lineage.sources.dbt.projects import find_projects
from meltano_lineage.sources.snapshot import part_name
from meltano_lineage.sources.source import Planning


def update_base(base: Planning, head: Planning, revision: Revision) -> None:
    """What was merged after the base's snapshot is not this change's doing."""
    plugins = {dbt.plugin: dbt for dbt in find_projects(head.project, head.environment)}
    for dbt in find_projects(base.project, base.environment):
        part = part_name(base.environment, "dbt", dbt.plugin)
        old, new = base.snapshot.get(part, KnownDbt), head.snapshot.get(part, KnownDbt)
        if not (old and new and dbt.plugin in plugins):
            continue
        with suppress(SetupError):  # The working tree's own plan says why.
            revision.copy(map(str, [*watched(dbt), *filter(None, [dbt.profiles_file])]))
            files = DbtFiles(dbt, base.project.file(str(dbt.directory)))
            if files.content(PROJECT_FILE) is None:
                continue
            # What a later catalog shows of a source is not this change's doing either.
            shared = new.tables()
            catalogued = {name: of for name, of in old.catalogued.items() if name not in shared}
            nodes = _nodes(old, new, files)
            dated = sorted({*old.dated} - shared | {*new.dated})
            old = replace(old, nodes=nodes, catalogued=catalogued | new.catalogued, dated=dated)
            base.snapshot.put(part, old)
            if isinstance(new, CompiledDbt) or new.nodes != old.nodes:
                fix = f"Take a snapshot at {revision.name}, and commit it there."
                for name in _behind(old, files):
                    reason = f"What it was at {revision.name} is not known, so it was not judged."
                    head.notes.append(Gap(f"{files.shown(name)}: {reason}", fix))
            is_otherwise = (
                _has_other_profile(base, dbt)
                or _has_other_commands(base, head, dbt.plugin)
                or _has_other_variables(dbt, plugins[dbt.plugin], files)
            )
            if not isinstance(new, CompiledDbt) and is_otherwise:
                reason = f"The profile or settings of {dbt.plugin} changed, which was not judged."
                head.notes.append(Gap(reason, COMPILE_FIX))


def _nodes(old: KnownDbt, new: KnownDbt, files: DbtFiles) -> dict[str, KnownNode]:
    """The base's own, but the working tree's where only that one describes the base's file."""

    def describes(known: KnownNode | None) -> bool:
        if not known or known.is_outdated or files.content(known.node.file) is None:
            return False
        return _is_own(known, new) and not files.has_changed(known.node)

    nodes = {
        i: n for i, n in old.nodes.items() if not (_is_own(n, old) and files.is_deleted(n.node))
    }
    later = {i: n for i, n in new.nodes.items() if describes(n) and not describes(nodes.get(i))}
    parents = (i for each in later.values() for i in each.node.depends_on.nodes if i in new.nodes)
    sources = {i: new.nodes[i] for i in parents if not new.nodes[i].node.is_built}
    return dict(sorted((sources | nodes | later).items()))


def _behind(known: KnownDbt, files: DbtFiles) -> Iterator[str]:
    own = {each.node.file: each.node for each in known.nodes.values() if _is_own(each, known)}
    for name in files.names:
        node = own.get(name)
        if files.has_changed(node) if node else files.digest(name) != known.files.get(name):
            yield name


def _is_own(known: KnownNode, project: KnownDbt) -> bool:
    return known.node.is_built and known.node.package_name == project.project


def _has_other_profile(base: Planning, dbt: DbtProject) -> bool:
    if not (file := dbt.profiles_file):
        return False
    copy = base.project.file(str(file))
    return copy.is_file() and dbt.read_yaml(copy) != dbt.read_yaml(file)


def _has_other_commands(base: Planning, head: Planning, plugin: str) -> bool:
    """`--vars` or `--target` can change or move any model."""
    old, new = (side.project.plugin(plugin, side.environment) for side in (base, head))
    return bool(old and new and any(new.commands.get(k, v) != v for k, v in old.commands.items()))


def _has_other_variables(old: DbtProject, new: DbtProject, files: DbtFiles) -> bool:
    """Among those that dbt reads."""
    changed = {name for name, _ in old.variables.items() ^ new.variables.items()}
    profile = repr(old.read_yaml(old.profiles_file)) if changed and old.profiles_file else ""
    return any(n.startswith("DBT_") or n in profile or files.mentions(n) for n in changed)
