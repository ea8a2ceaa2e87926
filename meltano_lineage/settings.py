"""The utility's own settings, read from the project as Meltano would resolve them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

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


class Settings(Struct, frozen=True, kw_only=True):
    namespace: Name = "meltano"
    log_files: list[Name] = field(default_factory=list)
    connectors: dict[str, ConnectorOverride] = field(default_factory=dict)
    datasets: list[DatasetOverride] = field(default_factory=list)
    labels: list[LabelRule] = field(default_factory=list)
    retention_days: Annotated[int, Meta(ge=0, le=100_000)] = 90
    url: Name | None = None
    api_key: Name | None = None
    timeout: Annotated[float, Meta(ge=0.1, le=3600)] = 7.0

    def __repr__(self) -> str:
        return "Settings(...)"  # The key and the URL are secrets.


# Variables that OpenLineage tools share. They count where the setting itself is unset.
_SHARED_VARIABLES = {"namespace": ("OPENLINEAGE_NAMESPACE",)}


def load_settings(project: Project, environment: str | None) -> Settings:
    """Resolve the settings for one environment, whether or not Meltano started this process."""
    utility = find_utility(project, environment)
    variables = project.variables(environment)
    values = {}
    for setting in msgspec.structs.fields(Settings):
        name = setting.name
        own = utility.setting(name) if utility else variables.get(f"LINEAGE_{name.upper()}")
        candidates = (own, *map(variables.get, _SHARED_VARIABLES.get(name, ())))
        value = next((value for value in candidates if value not in (None, "")), None)
        if value is None:
            continue
        try:
            if isinstance(value, str) and setting.default_factory is not msgspec.NODEFAULT:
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


def find_utility(project: Project, environment: str | None) -> Plugin | None:
    """This utility's plugin: the one that Meltano invoked, else the first that runs us."""
    ours = {
        plugin.name: plugin
        for plugin in project.plugins("utilities", environment)
        if plugin.name == "lineage" or (plugin.executable or "").endswith(EXECUTABLE)
    }
    return ours.get(os.environ.get("MELTANO_UTILITY_NAME", "")) or next(iter(ours.values()), None)
