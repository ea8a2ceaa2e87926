"""The project: its plugins, environments, jobs and variables. Reading it writes nothing."""

from __future__ import annotations

import os
from collections import abc
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from meltano_lineage.errors import NoProjectError, SetupError
from meltano_lineage.project.database_server import DatabaseServer, server_at
from meltano_lineage.project.documents import read_dotenv, storable
from meltano_lineage.project.plugin import Plugin, PluginContext
from meltano_lineage.project.project_file import (
    PROJECT_FILE,
    Block,
    EnvironmentEntry,
    JobEntry,
    PluginEntry,
    find_entry,
    read_lock,
    read_project_file,
)
from meltano_lineage.project.settings import flatten
from meltano_lineage.project.variables import (
    Variables,
    as_strings,
    literal,
    variable_name,
    without_blocks,
)

MAX_ANCESTORS = 50


@dataclass(frozen=True)
class Mapping:
    """A mapper's named mapping, with the config that the mapper gets for it."""

    name: str
    mapper: Plugin
    config: dict[str, Any] = field(repr=False)
    unset: tuple[str, ...] = ()
    """The variables that the config is built from, but that are not set."""


@dataclass(frozen=True)
class Schedule:
    name: str
    job: str | None
    extractor: str | None
    loader: str | None
    env: dict[str, str] = field(repr=False)
    interval: str | None = None
    start_date: str | None = None
    transform: str | None = None


class Project:
    """A Meltano project as its files are now, or as they are in the folder `files`."""

    def __init__(
        self, root: Path, environ: abc.Mapping[str, str] = os.environ, files: Path | None = None
    ) -> None:
        self.root = root.resolve()
        self.files = files or self.root
        if storable(str(self.root)) != str(self.root):
            raise SetupError(f"The path {self.root} is not UTF-8.", "Rename the folder.")
        self._environ = environ
        self._file, self._document, self.config_files = read_project_file(self.files)
        self._environments = {e.name: e for e in reversed(self._file.environments or ())}
        self._plugins: dict[tuple[str, str, str | None, Plugin | None], Plugin] = {}
        self._locks: dict[tuple[str, str, str | None], PluginEntry | None] = {}

        self.environments = list(dict.fromkeys(e.name for e in self._file.environments or ()))
        self.default_environment = self._file.default_environment
        self._shell, self._dotenv = self._shell_and_dotenv(environ)
        named = environ.get("MELTANO_ENVIRONMENT") or self._dotenv.values.get("MELTANO_ENVIRONMENT")
        self.active_environment = named or self.default_environment
        if named and named.lower() == "null":
            self.active_environment = None
        system_directory = self._shell.get("MELTANO_SYS_DIR_ROOT") or ".meltano"
        self.system_directory = (self.root / system_directory).resolve()

        self.plugin_types: dict[str, str] = {}
        for plugin_type, entries in (self._file.plugins or {}).items():
            for entry in entries or ():
                # A file bundle often shares its name with the plugin that it belongs to.
                if self.plugin_types.get(entry.name, "files") == "files":
                    self.plugin_types[entry.name] = plugin_type
        self.jobs = {job.name: _tasks(job) for job in self._file.jobs or ()}
        self.schedules = [
            Schedule(
                entry.name,
                entry.job,
                entry.extractor,
                entry.loader,
                as_strings(entry.env),
                *(
                    None if v is None else str(v)
                    for v in (entry.interval, entry.start_date, entry.transform)
                ),
            )
            for entry in self._file.schedules or ()
        ]

    def __repr__(self) -> str:
        return f"Project({str(self.root)!r})"

    def under(self, schedule: Schedule | None) -> Project:
        """The project as a schedule's run sees it, without the `env` of one that started us."""
        shell = dict(self._shell)
        for other in self.schedules if "MELTANO_UTILITY_NAME" in self._environ else ():
            if other.env.items() <= self._shell.items():
                shell = {name: value for name, value in shell.items() if name not in other.env}
        shell |= schedule.env if schedule else {}
        if shell == self._shell:
            return self
        project = copy(self)
        project._shell, project._plugins = shell, {}
        return project

    def from_files_alone(self) -> Project:
        """Without the shell's variables and the system database, which keep no history."""
        project = copy(self)
        project._shell, project._plugins, project._stored_settings = {}, {}, {}
        return project

    def as_cloned(self) -> Project:
        """As a fresh clone has it: without `.env` either."""
        project = self.from_files_alone()
        project._dotenv = Variables()
        return project

    def assuming(self, variables: abc.Mapping[str, str]) -> Project:
        project = copy(self)
        project._shell, project._plugins = {**self._shell, **variables}, {}
        return project

    def reloaded(self, files: Path | None = None) -> Project:
        return Project(self.root, self._environ, files)

    def file(self, path: str) -> Path:
        """Where to read a file or folder that the config names."""
        absolute = Path(os.path.normpath(self.root / Path(path).expanduser()))
        copied = Path(os.path.normpath(self.files / os.path.relpath(absolute, self.root)))
        return copied if absolute.is_relative_to(self.root) or copied.exists() else absolute

    def without_exports(self) -> Project:
        """Without the variables that Meltano made from the files, which would hide later edits."""

        def exported(project: Project) -> abc.Mapping[str, str]:
            plugin = project.plugin(utility, self.active_environment, plugin_type="utilities")
            return plugin.exported.values if plugin else {}

        if not (utility := self._environ.get("MELTANO_UTILITY_NAME", "")):
            return self
        own, shell = exported(self), self._shell.items()
        from_files = exported(Project(self.root, {k: v for k, v in shell if k not in own}))
        return Project(self.root, {k: v for k, v in shell if from_files.get(k) != v})

    @classmethod
    def find(
        cls, directory: Path | None = None, environ: abc.Mapping[str, str] = os.environ
    ) -> Project:
        """The project at or above `directory`, else MELTANO_PROJECT_ROOT, else the working one."""
        named = None if directory else environ.get("MELTANO_PROJECT_ROOT")
        start = Path(directory or named or ".").resolve()
        for root in [start] if named or not start.exists() else [start, *start.parents]:
            if (root / PROJECT_FILE).is_file():
                return cls(root, environ)
        raise NoProjectError(
            f"There is no {PROJECT_FILE} in {start}"
            + (", which MELTANO_PROJECT_ROOT names." if named else " or above it."),
            "Run this inside a Meltano project, or pass --project-dir.",
        )

    @cached_property
    def system_database(self) -> Path | DatabaseServer | None:
        """The system database's SQLite file, which need not exist yet, or its PostgreSQL server."""
        uri = self.setting("database_uri")
        if not uri:
            return self.system_directory / "meltano.db"
        scheme, _, path = uri.partition(":///")
        if scheme.split("+")[0] != "sqlite" or path in {"", ":memory:"}:
            return server_at(uri)
        return (self.root / path.partition("?")[0]).resolve()

    def setting(self, name: str) -> str | None:
        """One of Meltano's own settings, such as `cli.log_config`, if the project sets it."""
        variables = self._dotenv | self._base_variables(self.active_environment)
        if value := variables.values.get(variable_name("meltano", name)):
            return value
        value = flatten(self._document).get(name)
        return None if value is None else variables.expand(str(value)) or None

    def plugin(
        self,
        name: str,
        environment: str | None,
        *,
        extractor: Plugin | None = None,
        plugin_type: str | None = None,
    ) -> Plugin | None:
        """A plugin in an environment. A loader's settings depend on its `extractor`."""
        plugin_type = plugin_type or self.plugin_types.get(name)
        return self._plugin(plugin_type, name, environment, extractor) if plugin_type else None

    def plugins(self, plugin_type: str, environment: str | None) -> list[Plugin]:
        found = (self._plugin(plugin_type, name, environment) for name in self.names(plugin_type))
        return [plugin for plugin in found if plugin]

    def names(self, plugin_type: str) -> list[str]:
        return [entry.name for entry in self._entries(plugin_type)]

    def written_plugins(self) -> abc.Iterator[tuple[str, Block]]:
        """Each plugin's type and block as written, then each environment's overrides."""
        configs = [e.get("config") or {} for e in self._document.get("environments") or ()]
        for holder in (self._document, *configs):
            for plugin_type, blocks in (holder.get("plugins") or {}).items():
                yield from ((plugin_type, block) for block in blocks or ())

    def mapping_names(self, mapper: str) -> list[str]:
        entry = find_entry(self._file.plugins, "mappers", mapper)
        return [mapping.name for mapping in (entry and entry.mappings) or ()]

    def mappings(self, environment: str | None, mapper_name: str | None = None) -> list[Mapping]:
        """The mappings of every mapper, or of one."""
        # Meltano expands a mapping's config without the environment's `env:` block.
        variables = self._dotenv | self._base_variables(environment)
        mappings = []
        for entry in (e for e in self._entries("mappers") if mapper_name in (None, e.name)):
            for mapping in entry.mappings or ():
                # The mapping's config takes the place of the mapper's own.
                mapper = self._build("mappers", replace(entry, config=mapping.config), environment)
                config = variables.expand(mapping.config or {})
                config |= {k: v for k, v in mapper.config().items() if k not in config}
                mappings.append(
                    Mapping(mapping.name, mapper, config, variables.unset(mapping.config))
                )
        return mappings

    def variables(self, environment: str | None) -> abc.Mapping[str, str]:
        """What a plugin's process sees, less the plugin's own settings and `env:` blocks."""
        base = self._base_variables(environment)
        block = (base | self._dotenv).expand_block(self._environment(environment).env)
        return (self._dotenv | base | block).values

    def state_id_suffix(self, environment: str | None) -> str | None:
        """What an environment gives each `meltano run`. It cannot use that environment's `env:`."""
        written = str(self._environment(environment).state_id_suffix or "")
        return (self._dotenv | self._base_variables(environment)).expand(written) or None

    def _entries(self, plugin_type: str) -> list[PluginEntry]:
        return (self._file.plugins or {}).get(plugin_type) or []

    def _environment(self, name: str | None) -> EnvironmentEntry:
        """An environment that has since been removed overrides nothing."""
        return self._environments.get(name or "") or EnvironmentEntry(name or "")

    def _plugin(
        self, plugin_type: str, name: str, environment: str | None, extractor: Plugin | None = None
    ) -> Plugin | None:
        key = (plugin_type, name, environment, extractor)
        if key not in self._plugins:
            entry = find_entry(self._file.plugins, plugin_type, name)
            if entry is None:
                return None
            self._plugins[key] = self._build(plugin_type, entry, environment, extractor)
        return self._plugins[key]

    def _build(
        self,
        plugin_type: str,
        entry: PluginEntry,
        environment: str | None,
        extractor: Plugin | None = None,
    ) -> Plugin:
        context = PluginContext(
            self._environment(environment),
            self._dotenv,
            self._base_variables(environment),
            lambda namespace: self._stored_settings.get(namespace, {}),
            extractor.exported if extractor else Variables(),
        )
        *descendants, root = self._ancestry(plugin_type, entry)
        plugin = Plugin(plugin_type, root, context, lock=self._lock(plugin_type, root))
        for descendant in reversed(descendants):
            plugin = Plugin(plugin_type, descendant, context, parent=plugin)
        return plugin

    def _ancestry(self, plugin_type: str, entry: PluginEntry) -> list[PluginEntry]:
        """A plugin and its ancestors in the project. One with a variant inherits a lock file."""
        chain = [entry]
        while entry.inherit_from and entry.inherit_from != entry.name and not entry.variant:
            parent = find_entry(self._file.plugins, plugin_type, entry.inherit_from)
            if parent is None:
                break
            if len(chain) > MAX_ANCESTORS:
                raise SetupError(
                    f"{chain[0].name} inherits in a circle, or from over {MAX_ANCESTORS} plugins.",
                    f"Correct `inherit_from` in {PROJECT_FILE}.",
                )
            chain.append(entry := parent)
        return chain

    def _lock(self, plugin_type: str, entry: PluginEntry) -> PluginEntry | None:
        name = entry.inherit_from or entry.name
        if entry.namespace and name == entry.name:
            return None  # A custom plugin is its own definition.
        key = (plugin_type, name, entry.variant)
        if key not in self._locks:
            self._locks[key] = read_lock(self.files, *key)
        return self._locks[key]

    @cached_property
    def _stored_settings(self) -> dict[str, Block]:
        from meltano_lineage.project.stored import read_stored_settings

        return read_stored_settings(self.system_database)

    def _base_variables(self, environment: str | None) -> Variables:
        own = {
            "MELTANO_PROJECT_ROOT": str(self.root),
            "MELTANO_ENVIRONMENT": environment or "",
            "MELTANO_SYS_DIR_ROOT": str(self.system_directory),
        }
        return Variables(self._shell | own) | literal(self._file.env)

    def _shell_and_dotenv(self, environ: abc.Mapping[str, str]) -> tuple[dict[str, str], Variables]:
        """The shell's variables, without what Meltano added if it started us as a utility."""
        shell = {name: storable(value) for name, value in environ.items()}
        if utility := environ.get("MELTANO_UTILITY_NAME"):
            active = self._environment(environ.get("MELTANO_ENVIRONMENT"))
            entry = find_entry(self._file.plugins, "utilities", utility) or PluginEntry(utility)
            blocks = [
                block
                for ancestor in self._ancestry("utilities", entry)
                for block in (ancestor.env, active.overrides("utilities", ancestor.name).env)
            ]
            shell = without_blocks(shell, active.env, *blocks)
            if Path(environ.get("MELTANO_PROJECT_ROOT", self.root)).resolve() != self.root:
                shell = {k: v for k, v in shell.items() if not k.startswith("MELTANO_")}
        dotenv = read_dotenv(self.root / ".env", shell)
        if utility:
            shell = {name: value for name, value in shell.items() if dotenv.get(name) != value}
        return shell, Variables(dotenv)


def _tasks(job: JobEntry) -> list[list[str]]:
    tasks = [job.tasks] if isinstance(job.tasks, str) else job.tasks or []
    return [(task if isinstance(task, str) else " ".join(task)).split() for task in tasks]
