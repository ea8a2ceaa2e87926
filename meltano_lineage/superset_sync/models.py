"""dbt's models, seeds, snapshots and sources, found by the table that each one is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap
from meltano_lineage.errors import SetupError, UsageError
from meltano_lineage.graph import Graph, Node
from meltano_lineage.history import History
from meltano_lineage.recorder.dbt_projects import DbtProject
from meltano_lineage.settings.naming import name_table
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest, read_artifact
from meltano_lineage.sources.dbt.locations import locate
from meltano_lineage.sources.dbt.projects import find_projects
from meltano_lineage.sources.dbt.tables import Tables

_Entry = TypeVar("_Entry")


@dataclass(frozen=True, eq=False)
class Model:
    node: DbtNode
    table: DatasetName
    """As the graph names it."""
    is_from_package: bool
    plugin: str
    other_names: tuple[DatasetName, ...]
    """Before any override: as the loader spells it, and as dbt does."""
    ignores_case: bool

    @property
    def is_source(self) -> bool:
        return self.node.resource_type == "source"

    @property
    def is_private(self) -> bool:
        return self.node.access == "private"

    @property
    def reference(self) -> str:
        node = self.node
        if self.is_source:
            return f"source({node.source_name!r}, {node.name!r})"
        package = f"{node.package_name!r}, " if self.is_from_package else ""
        version = "" if node.version is None else f", v={node.version!r}"
        return f"ref({package}{node.name!r}{version})"

    def description(self, column: str | None = None) -> str:
        entry = self.node if column is None else by_name(self.node.columns, column)
        return (entry and entry.description) or ""

    def meta(self, column: str | None = None) -> dict[str, Any]:
        """dbt 1.10 and later keep it under `config`."""
        entry = self.node if column is None else by_name(self.node.columns, column)
        return entry.meta | ((entry.config and entry.config.meta) or {}) if entry else {}


class Models:
    """The models in each dbt plugin's latest manifest, or only in that of `plugin`.

    `with_others` also reads the other plugins' models, for which `is_chosen` is false.
    """

    def __init__(
        self, history: History, plugin: str | None = None, *, with_others: bool = False
    ) -> None:
        self._settings, self._plugin = history.settings, plugin
        self.warehouse = history.warehouse()
        """With dbt's tables, whether or not lineage saw them being built."""
        self.gaps: list[Gap] = []
        self.manifests = _read_manifests(history, plugin, with_others)
        self._exact: dict[DatasetName, Model] = {}
        self._folded: dict[DatasetName, Model] = {}
        found = [each for pair in self.manifests for each in self._find(*pair, history)]
        # Where several name one table, the one that builds it comes first, in whichever project.
        found.sort(key=lambda each: (each.is_source, each.is_from_package))
        for candidate in found:
            model = self._exact.get(candidate.table) or candidate
            for name in (candidate.table, *candidate.other_names):
                self._exact.setdefault(name, model)
                if candidate.ignores_case:
                    self._folded.setdefault(_folded(name), model)

    def is_chosen(self, model: Model | None) -> bool:
        """`model` is None for a table that dbt does not know."""
        return self._plugin in (None, model and model.plugin)

    def all(self) -> list[Model]:
        return list(dict.fromkeys(self._exact.values()))

    def final_name(self, table: DatasetName) -> DatasetName:
        return name_table(self._settings, None, table)

    def of(self, table: DatasetName | None) -> Model | None:
        """The model of a table that Superset names, which knows nothing of the user's overrides."""
        return (self.named(table) or self.named(self.final_name(table))) if table else None

    def named(self, table: DatasetName) -> Model | None:
        return self._exact.get(table) or self._folded.get(_folded(table))

    def behind(self, tables: list[DatasetName], graph: Graph) -> set[Model]:
        """Each table's own model or else, as for a SQL script's table, the nearest upstream."""
        found = {model for table in tables if (model := self.of(table))}
        queue = [self.final_name(table) for table in tables if not self.of(table)]
        seen = set(queue)
        for table in queue:
            if model := self.named(table):
                found.add(model)
            else:
                sources = {edge.source.dataset for edge in graph.edges_into(Node.of(table))}
                queue += sources - seen
                seen |= sources
        return found

    def _find(self, project: DbtProject, manifest: Manifest, history: History) -> Iterator[Model]:
        location = locate(project, manifest.metadata.adapter_type)
        self.gaps += [location.gap] if location.gap else []
        # `Tables` adds aliases to the warehouse, so it gets one of its own.
        tables = Tables(history.warehouse(), location, project, self._settings)
        own = manifest.metadata.project_name or project.name
        built = [n for n in manifest.nodes.values() if n.is_built]
        nodes = [node for node in built if not node.is_ephemeral] + [*manifest.sources.values()]
        for node in sorted(nodes, key=lambda node: node.unique_id):
            table = tables.unaliased(tables.declare(node)).name
            if not self.warehouse.find(table):
                self.warehouse.add(Dataset(table))
            final, names = tables.final_name(table), (table, tables.name_of(node))
            is_from_package = node.package_name != own
            yield Model(node, final, is_from_package, project.plugin, names, location.ignores_case)


def by_name(columns: Mapping[str, _Entry], name: str) -> _Entry | None:
    """The column of that name, else the only one that differs by letter case or quotes."""
    if name in columns:
        return columns[name]
    folded = name.casefold()
    alike = [entry for key, entry in columns.items() if key.strip('"`').casefold() == folded]
    return alike[0] if len(alike) == 1 else None


def _folded(table: DatasetName) -> DatasetName:
    return DatasetName(table.namespace, table.name.casefold())


def _read_manifests(
    history: History, plugin: str | None, with_others: bool
) -> list[tuple[DbtProject, Manifest]]:
    projects = find_projects(history.project, history.environment)
    if not projects:
        raise SetupError("The project has no dbt plugin.", "Add one, such as dbt-postgres.")
    chosen = [project for project in projects if plugin in (None, project.plugin)]
    if not chosen:
        names = ", ".join(project.plugin for project in projects)
        raise UsageError(f"The project has no dbt plugin `{plugin}`.", f"It has: {names}.")
    fix = f"Run `meltano invoke {chosen[0].plugin} parse` in the environment that Superset shows."
    others = [project for project in projects if with_others and project not in chosen]
    manifests = [
        (project, manifest)
        for project in chosen + others
        if (manifest := read_artifact(project.target_path / "manifest.json", Manifest, fix))
    ]
    if not any(project in chosen for project, _ in manifests):
        raise SetupError(f"There is no manifest.json in {chosen[0].target_path}.", fix)
    return manifests
