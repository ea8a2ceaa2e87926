"""dbt's models, seeds, snapshots and sources, found by the table that each one is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct, field

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap
from meltano_lineage.errors import SetupError, UsageError
from meltano_lineage.graph import Graph, Node
from meltano_lineage.history import History
from meltano_lineage.project.documents import read_json
from meltano_lineage.settings.naming import name_table
from meltano_lineage.sources.dbt import artifacts
from meltano_lineage.sources.dbt.locations import locate
from meltano_lineage.sources.dbt.projects import DbtProject, find_projects
from meltano_lineage.sources.dbt.tables import Tables

_Entry = TypeVar("_Entry")


class _Config(artifacts.Config):
    meta: dict[str, Any] | None = None


class _ColumnConfig(artifacts.ColumnConfig):
    meta: dict[str, Any] | None = None


class _Column(artifacts.DocumentedColumn):
    config: _ColumnConfig | None = None


class _Node(artifacts.Node, kw_only=True):
    access: str | None = None
    config: _Config = field(default_factory=_Config)
    columns: dict[str, _Column] = field(default_factory=dict)  # type: ignore[assignment]


class _Exposure(Struct):
    name: str
    original_file_path: str


class _Manifest(Struct):
    """dbt 1.10 and later keep `meta` under `config`."""

    metadata: artifacts.Metadata
    nodes: dict[str, _Node]
    sources: dict[str, _Node] = field(default_factory=dict)
    exposures: dict[str, _Exposure] = field(default_factory=dict)


class Documentation(Struct):
    description: str | None = None
    meta: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Model:
    node: _Node
    table: DatasetName
    """As the graph names it."""
    is_from_package: bool
    plugin: str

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

    def documentation(self, column: str | None = None) -> Documentation:
        entry = self.node if column is None else by_name(self.node.columns, column)
        if entry is None:
            return Documentation()
        configured = entry.config.meta if entry.config else None
        return Documentation(entry.description, entry.meta | (configured or {}))


class _Found(NamedTuple):
    model: Model
    names: list[DatasetName]
    ignores_case: bool


class Models:
    """As each dbt plugin's latest manifest has them. `plugin` chooses one.

    The others' are left out, unless `with_others`: their tables are then known, but not chosen.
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
        found.sort(key=lambda each: (each.model.is_source, each.model.is_from_package))
        for candidate, names, ignores_case in found:
            model = self._exact.get(candidate.table) or candidate
            for name in names:
                self._exact.setdefault(name, model)
                if ignores_case:
                    self._folded.setdefault(_folded(name), model)

    def is_chosen(self, model: Model | None) -> bool:
        """None stands for a table that dbt does not know."""
        return self._plugin in (None, model and model.plugin)

    def all(self) -> list[Model]:
        return list(dict.fromkeys(self._exact.values()))

    def final_name(self, table: DatasetName) -> DatasetName:
        return name_table(self._settings, None, table)

    def of(self, table: DatasetName | None) -> Model | None:
        """The model behind a table of Superset's, which is named as before any override."""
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

    def _find(self, project: DbtProject, manifest: _Manifest, history: History) -> Iterator[_Found]:
        location = locate(project, manifest.metadata.adapter_type)
        self.gaps += [location.gap] if location.gap else []

        def renamed(table: DatasetName, as_dbt: bool) -> DatasetName:
            return name_table(self._settings, project.plugin if as_dbt else None, table)

        warehouse = history.warehouse()  # `Tables` adds aliases to it.
        tables = Tables(warehouse, location, project.root, renamed)
        own = manifest.metadata.project_name or project.name
        built = [n for n in manifest.nodes.values() if n.resource_type in artifacts.BUILT_KINDS]
        nodes = [node for node in built if not node.is_ephemeral] + [*manifest.sources.values()]
        for node in sorted(nodes, key=lambda node: node.unique_id):
            table = tables.unaliased(tables.declare(node)).name
            if not self.warehouse.find(table):
                self.warehouse.add(Dataset(table))
            final = renamed(table, True)
            model = Model(node, final, node.package_name != own, project.plugin)
            yield _Found(model, [final, table, tables.name_of(node)], location.ignores_case)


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
) -> list[tuple[DbtProject, _Manifest]]:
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
        (project, read_json(file, _Manifest, fix, artifacts.MAX_ARTIFACT_BYTES))
        for project in chosen + others
        if (file := project.target_path / "manifest.json").is_file()
    ]
    if not any(project in chosen for project, _ in manifests):
        raise SetupError(f"There is no manifest.json in {chosen[0].target_path}.", fix)
    return manifests
