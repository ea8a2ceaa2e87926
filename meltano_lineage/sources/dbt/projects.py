"""The dbt plugins of a Meltano project, and where each keeps its files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from meltano_lineage.core.text import has_jinja
from meltano_lineage.project import Plugin, Project
from meltano_lineage.project.documents import read_yaml

PROJECT_FILE = "dbt_project.yml"
PROFILES_FILE = "profiles.yml"
_SECRET = "DBT_ENV_SECRET"
_YAML_1_1 = (1, 1)


@dataclass(frozen=True)
class DbtProject:
    """A dbt project as one plugin runs it in one environment."""

    plugin: str
    root: Path
    """Meltano's."""
    directory: Path
    working_directory: Path
    variables: Mapping[str, str | None] = field(repr=False)
    """None for one that is built from a variable which is not set."""

    @cached_property
    def target_path(self) -> Path:
        written = self.variables.get("DBT_TARGET_PATH") or self._setting("target-path")
        return (self.directory / (written or "target")).resolve()

    @cached_property
    def profile(self) -> dict[str, Any]:
        """Not rendered. It holds passwords."""
        if named := self.variables.get("DBT_PROFILES_DIR"):
            folders = [self.working_directory / named]
        else:
            folders = [self.directory, self.working_directory, Path("~/.dbt").expanduser()]
        name = self.variables.get("DBT_PROFILE") or self._setting("profile")
        for file in (folder / PROFILES_FILE for folder in folders):
            if file.is_file():
                profile = read_yaml(file, _YAML_1_1).get(name or "")
                return profile if isinstance(profile, dict) else {}
        return {}

    @property
    def name(self) -> str | None:
        return self._setting("name")

    def rendered(self, value: object) -> str | None:
        """A value of dbt's YAML files. None if it is absent, unknown or secret."""
        if not isinstance(value, str | int):
            return None
        return (render(str(value), env_var=self._env_var) or "").strip() or None

    def _env_var(self, var: str, default: object = None) -> object:
        value = self.variables.get(var, default)
        if value is None or var.startswith(_SECRET):
            raise KeyError(var)
        return value

    def _setting(self, key: str) -> str | None:
        return self.rendered(self._document.get(key))

    @cached_property
    def _document(self) -> dict[str, Any]:
        file = self.directory / PROJECT_FILE
        return read_yaml(file, _YAML_1_1) if file.is_file() else {}


def render(template: str, **functions: Callable[..., object]) -> str | None:
    """Without dbt. None if the template needs more than `functions`, or one of them raises."""
    if not has_jinja(template):
        return template
    from meltano_lineage.core import templates

    with suppress(templates.RenderError):
        return templates.render(template, functions)
    return None


def find_projects(project: Project, environment: str | None) -> list[DbtProject]:
    plugins = project.plugins("utilities", environment)
    plugins += project.plugins("transformers", environment)
    return [project_of(project, plugin) for plugin in plugins if _is_dbt(plugin)]


def project_of(project: Project, plugin: Plugin) -> DbtProject:
    root, variables = project.root, plugin.process_variables(project.variables(plugin.environment))
    by_extension = plugin.executable.endswith("dbt_invoker") or (
        not plugin.has_definition and plugin.type == "utilities"
    )
    for name, default in _hub_defaults(root, plugin, by_extension).items():
        variable = f"DBT_{name.upper()}"
        if value := variables.get(variable) or plugin.setting(name) or default:
            variables[variable] = str(value)
    usual = root if (root / PROJECT_FILE).is_file() and not by_extension else root / "transform"
    directory = (root / (variables.get("DBT_PROJECT_DIR") or usual)).resolve()
    return DbtProject(plugin.name, root, directory, directory if by_extension else root, variables)


def _is_dbt(plugin: Plugin) -> bool:
    program = Path(plugin.executable).name
    return program in ("dbt", "dbt_invoker", "dbt-ol") or (
        plugin.ancestry[-1].startswith("dbt-") and not plugin.has_definition
    )


def _hub_defaults(root: Path, plugin: Plugin, by_extension: bool) -> dict[str, Path | None]:
    """The settings that locate files, with the values that a missing lock file would give."""
    defaults: dict[str, Path | None] = dict.fromkeys(("project_dir", "profiles_dir", "target_path"))
    if not plugin.has_definition:
        adapter = plugin.ancestry[-1].partition("-")[2]
        profiles = f"profiles/{adapter}" if adapter else "profile"
        defaults["profiles_dir"] = root / "transform" / profiles
        if by_extension:
            defaults["target_path"] = root / ".meltano/transformers/dbt/target"
    return defaults
