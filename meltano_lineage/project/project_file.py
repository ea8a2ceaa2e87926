"""What `meltano.yml`, its includes and the lock files say, before anything is resolved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec import Struct

from meltano_lineage.errors import SetupError
from meltano_lineage.project.documents import convert, read_json, read_yaml
from meltano_lineage.project.settings import Setting

PROJECT_FILE = "meltano.yml"
Block = dict[str, Any]


class NamedEntry(Struct):
    """Anything with a name. Its other parts may be secret, so its repr leaves them out."""

    name: str

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class MappingEntry(NamedEntry):
    config: Block | None = None


class PluginEntry(NamedEntry):
    """A plugin in `meltano.yml`, an environment's overrides of one, or a lock file."""

    inherit_from: str | None = None
    namespace: str | None = None
    variant: str | None = None
    pip_url: str | None = None
    executable: str | None = None
    capabilities: list[str] | None = None
    settings: list[Setting] | None = None
    config: Block | None = None
    env: Block | None = None
    mappings: list[MappingEntry] | None = None
    commands: Any = None
    # The extras that bear on lineage.
    catalog: Any = None
    dialect: Any = None
    load_schema: Any = None
    metadata: Any = None
    schema: Any = None
    select: Any = None
    select_filter: Any = None
    target_schema: Any = None

    @property
    def extras(self) -> Block:
        fields = self.__struct_fields__
        values = {f"_{name}": getattr(self, name) for name in fields[fields.index("catalog") :]}
        return {name: value for name, value in values.items() if value is not None}


Plugins = dict[str, list[PluginEntry] | None]


def find_entry(plugins: Plugins | None, plugin_type: str, name: str) -> PluginEntry | None:
    entries = (plugins or {}).get(plugin_type) or ()
    return next((entry for entry in entries if entry.name == name), None)


class EnvironmentConfig(Struct):
    plugins: Plugins | None = None


class EnvironmentEntry(NamedEntry):
    config: EnvironmentConfig | None = None
    env: Block | None = None
    state_id_suffix: Any = None

    def overrides(self, plugin_type: str, name: str) -> PluginEntry:
        plugins = self.config.plugins if self.config else None
        return find_entry(plugins, plugin_type, name) or PluginEntry(name)


class JobEntry(NamedEntry):
    tasks: str | list[str | list[str]] | None = None


class ScheduleEntry(NamedEntry):
    job: str | None = None
    extractor: str | None = None
    loader: str | None = None
    env: Block | None = None
    interval: Any = None
    start_date: Any = None
    transform: Any = None


class ProjectFile(Struct):
    default_environment: str | None = None
    include_paths: list[str] | None = None
    env: Block | None = None
    plugins: Plugins | None = None
    environments: list[EnvironmentEntry] | None = None
    jobs: list[JobEntry] | None = None
    schedules: list[ScheduleEntry] | None = None


def read_project_file(root: Path) -> tuple[ProjectFile, Block, list[Path]]:
    """The project file merged with its includes: checked, as it was written, and their paths."""
    path = root / PROJECT_FILE
    merged = read_yaml(path)
    includes = _included_files(root, convert(merged, ProjectFile, path).include_paths or [])
    for included in includes:
        document = read_yaml(included)
        convert(document, ProjectFile, included)
        _merge(merged, document)
    return convert(merged, ProjectFile, path), merged, [path, *includes]


def _included_files(root: Path, patterns: list[str]) -> list[Path]:
    try:
        paths = [path for pattern in patterns for path in sorted(root.glob(pattern))]
    except (ValueError, NotImplementedError, IndexError):
        raise SetupError(
            f"`include_paths` in {root / PROJECT_FILE} has a pattern that is not valid.",
            "Use globs relative to the project, such as ./extract/*.yml.",
        ) from None
    return [path for path in dict.fromkeys(paths) if path != root / PROJECT_FILE]


def _merge(base: Block, addition: Block) -> None:
    for key, value in addition.items():
        current = base.get(key)
        if isinstance(current, dict) and isinstance(value, dict):
            _merge(current, value)
        elif isinstance(current, list) and isinstance(value, list):
            current.extend(value)
        elif value is not None:
            base[key] = value


def read_lock(root: Path, plugin_type: str, name: str, variant: str | None) -> PluginEntry | None:
    """A plugin's locked definition. With no variant named, only a sole lock file will do."""
    folder = root / "plugins" / plugin_type
    path = folder / (f"{name}--{variant}.lock" if variant else f"{name}.lock")
    if not variant and not path.is_file():
        variants = [lock for lock in folder.glob("*.lock") if lock.name.startswith(f"{name}--")]
        path = variants[0] if len(variants) == 1 else path
    if not path.is_file():
        return None
    return read_json(path, PluginEntry, "Restore it, or run `meltano lock --update`.")
