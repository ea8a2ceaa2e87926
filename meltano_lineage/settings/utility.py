"""The utility's own settings, read from the project as Meltano would resolve them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, field

from meltano_lineage.core import namespaces
from meltano_lineage.core.globs import DatasetGlobs
from meltano_lineage.core.policies import Policy
from meltano_lineage.errors import SetupError

if TYPE_CHECKING:
    from meltano_lineage.project import Plugin, Project

EXECUTABLE = "meltano-lineage"

Name = Annotated[str, Meta(pattern=r"\S")]


class ConnectorOverride(Struct, frozen=True, forbid_unknown_fields=True):
    """How to name every dataset of one plugin."""

    like: Name | None = None
    namespace: Name | None = None
    name: Name | None = None
    case: Literal["lower", "upper"] | None = None


class DatasetOverride(Struct, frozen=True, forbid_unknown_fields=True):
    """How to name the datasets that match a glob."""

    match: Name
    namespace: Name | None = None
    name: Name | None = None


class LabelRule(Struct, frozen=True, forbid_unknown_fields=True):
    """Labels for the datasets that match a glob or, with `column`, for their matching columns."""

    labels: dict[Name, str | bool | int]
    dataset: Name = "*"
    column: Name | None = None


class SqlFileRule(Struct, frozen=True, forbid_unknown_fields=True):
    """What the SQL files that match a glob need in order to be read."""

    match: Name
    target: Name | None = None
    parameters: dict[str, Any] | list[dict[str, Any]] = field(default_factory=dict)


class SqlFolder(Struct, frozen=True, forbid_unknown_fields=True):
    path: Name
    dialect: Name
    namespace: Name | None = None
    database: Name | None = None
    schema: Name | None = None
    include: list[Name] = field(default_factory=lambda: ["*.sql"])
    exclude: list[Name] = field(default_factory=list)
    labels: dict[Name, str | bool | int] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    ignore_parameters: list[Name] = field(default_factory=list)
    files: list[SqlFileRule] = field(default_factory=list)


class DatabaseRule(Struct, frozen=True, forbid_unknown_fields=True):
    """Where one of a BI server's databases is, for a user who may not see its connection."""

    match: Name
    namespace: Name
    database: Name | None = None


class SupersetServer(Struct, frozen=True, forbid_unknown_fields=True):
    url: Name
    username: Name | None = None
    provider: Name = "db"
    drafts: bool = False
    dashboards: list[Name] = field(default_factory=lambda: ["*"])
    databases: list[DatabaseRule] = field(default_factory=list)


class DataSourceRule(DatabaseRule, frozen=True, forbid_unknown_fields=True):
    schema: Name | None = None


class RedashServer(Struct, frozen=True, forbid_unknown_fields=True):
    url: Name
    drafts: bool = False
    exclude: list[Name] = field(default_factory=list)
    data_sources: list[DataSourceRule] = field(default_factory=list)


class Settings(Struct, frozen=True, kw_only=True, dict=True):
    namespace: Name = "meltano"
    log_files: list[Name] = field(default_factory=list)
    assume_unchanged: bool = False
    connectors: dict[str, ConnectorOverride] = field(default_factory=dict)
    datasets: list[DatasetOverride] = field(default_factory=list)
    labels: list[LabelRule] = field(default_factory=list)
    policies: list[Policy] = field(default_factory=list)
    retention_days: Annotated[int, Meta(ge=0, le=100_000)] = 90
    store: Name | None = None
    url: Name | None = None
    api_key: Name | None = None
    timeout: Annotated[float, Meta(ge=0.1, le=3600)] = 7.0
    step_seconds: Annotated[float, Meta(ge=2, le=86_400)] = 20.0
    dbt_events: bool = True
    sql: list[SqlFolder] = field(default_factory=list)
    superset: SupersetServer | None = None
    superset_password: Name | None = None
    superset_token: Name | None = None
    redash: RedashServer | None = None
    redash_api_key: Name | None = None

    def __post_init__(self) -> None:
        names = [policy.name for policy in self.policies]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise SetupError(f"Two policies are called `{twice}`.", "Give each a name of its own.")

    @property
    def job_namespace(self) -> str:
        return namespaces.safe(self.namespace)

    @cached_property
    def label_globs(self) -> DatasetGlobs:
        """In lower case."""
        return DatasetGlobs(rule.dataset.lower() for rule in self.labels)

    @cached_property
    def override_globs(self) -> DatasetGlobs:
        return DatasetGlobs(override.match for override in self.datasets)

    def __repr__(self) -> str:
        return "Settings(...)"  # The key and the URLs are secrets.


# Variables that OpenLineage tools share. They count where the setting itself is unset.
_SHARED_VARIABLES = {"namespace": ("OPENLINEAGE_NAMESPACE",)}


class SettingsByEnvironment:
    """Resolves each environment's settings once, whether or not Meltano started this process."""

    def __init__(self, project: Project, *, renames: bool = True) -> None:
        """Without `renames`, the `datasets` setting is left out."""
        self.project, self._renames = project, renames
        self._resolved: dict[str | None, Settings] = {}

    def __call__(self, environment: str | None) -> Settings:
        if environment not in self._resolved:
            utility = _find_utility(self.project, environment)
            settings = _resolve(utility, self.project.variables(environment))
            if not self._renames:
                settings = msgspec.structs.replace(settings, datasets=[])
            self._resolved[environment] = settings
        return self._resolved[environment]


def settings_without_project() -> Settings:
    return _resolve(None, os.environ)


def _resolve(utility: Plugin | None, variables: Mapping[str, str]) -> Settings:
    values = {}
    for setting in msgspec.structs.fields(Settings):
        name = setting.name
        own = utility.setting(name) if utility else None
        # An older definition lacks newer settings. What Meltano exports is of one environment only.
        if own is None and f"MELTANO_UTILIZE_{name.upper()}" not in variables:
            own = variables.get(f"LINEAGE_{name.upper()}")
        candidates = (own, *map(variables.get, _SHARED_VARIABLES.get(name, ())))
        value = next((value for value in candidates if value not in (None, "", {})), None)
        if value is None:
            continue
        try:
            if isinstance(value, str) and _is_structured(setting.type):
                value = msgspec.json.decode(value)
            elif isinstance(value, int) and setting.type in (Name, Name | None):
                value = str(value)
            values[name] = msgspec.convert(value, setting.type, strict=False)
        except msgspec.DecodeError as error:
            raise SetupError(
                f"The lineage setting `{name}` is not valid: {error}.",
                "Correct it in meltano.yml or in the environment; docs/settings.md has its form.",
            ) from None
    return Settings(**values)


def _is_structured(annotation: Any) -> bool:
    """Whether a setting is a list or an object, which a variable holds as JSON."""
    return get_origin(annotation) in (list, dict) or any(
        hasattr(option, "__struct_fields__") for option in get_args(annotation)
    )


def _find_utility(project: Project, environment: str | None) -> Plugin | None:
    """This utility's plugin: the one that Meltano invoked, else the first that runs us."""
    ours = {}
    for name in project.names("utilities"):
        try:
            plugin = project.plugin(name, environment, plugin_type="utilities")
        except SetupError:
            if "lineage" in name:
                raise
            continue  # Another utility's broken definition is no reason to stop.
        if plugin and (name == "lineage" or plugin.executable.endswith(EXECUTABLE)):
            ours[name] = plugin
    return ours.get(os.environ.get("MELTANO_UTILITY_NAME", "")) or next(iter(ours.values()), None)
