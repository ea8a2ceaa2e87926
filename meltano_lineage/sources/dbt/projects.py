"""The dbt plugins of a Meltano project, and where each keeps its files."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from meltano_lineage.project import Plugin, Project
from meltano_lineage.project.documents import read_yaml
from meltano_lineage.recorder.dbt_projects import EXTENSION, PROGRAMS, PROJECT_FILE, DbtProject
from meltano_lineage.recorder.dbt_records import DbtRecord

_read_yaml = partial(read_yaml, version=(1, 1))


def find_projects(project: Project, environment: str | None) -> list[DbtProject]:
    plugins = project.plugins("utilities", environment)
    plugins += project.plugins("transformers", environment)
    return [project_of(project, plugin) for plugin in plugins if _is_dbt(plugin)]


def project_of(project: Project, plugin: Plugin) -> DbtProject:
    root, variables = project.root, plugin.process_variables(project.variables(plugin.environment))
    by_extension = plugin.executable.endswith(EXTENSION) or (
        not plugin.has_definition and plugin.type == "utilities"
    )
    for name, default in _hub_defaults(root, plugin, by_extension).items():
        variable = f"DBT_{name.upper()}"
        if value := variables.get(variable) or plugin.setting(name) or default:
            variables[variable] = str(value)
    usual = root if (root / PROJECT_FILE).is_file() and not by_extension else root / "transform"
    directory = (root / (variables.get("DBT_PROJECT_DIR") or usual)).resolve()
    working_directory = directory if by_extension else root
    return DbtProject(plugin.name, root, directory, working_directory, variables, _read_yaml)


def recorded_project(root: Path, record: DbtRecord) -> DbtProject:
    """With the folders that the command had. Its profile is in the record."""
    folders = root / record.directory, root / record.working_directory
    variables = {"DBT_TARGET_PATH": str(root / record.target_path)}
    return DbtProject(record.plugin, root, *folders, variables, _read_yaml)


def _is_dbt(plugin: Plugin) -> bool:
    program = Path(plugin.executable).name
    return program in PROGRAMS or (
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
