"""One plugin in one environment, and how Meltano resolves its settings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from meltano_lineage.errors import SetupError
from meltano_lineage.project.project_file import Block, EnvironmentEntry, PluginEntry
from meltano_lineage.project.settings import (
    Setting,
    as_text,
    config_file,
    flatten,
    kind_of,
    process,
    split_key,
)
from meltano_lineage.project.variables import Variables, literal, references, variable_name

_EXTRAS = {
    "extractors": (
        Setting("_catalog"),
        Setting("_load_schema", value="$MELTANO_EXTRACTOR_NAMESPACE"),
        Setting("_select", kind="array", value=["*.*"]),
        Setting("_metadata", ["metadata"], "object", {}, value_processor="nest_object"),
        Setting("_schema", kind="object", value={}, value_processor="nest_object"),
        Setting("_select_filter", kind="array", value=[]),
    ),
    "loaders": (Setting("_dialect", value="$MELTANO_LOADER_NAMESPACE"),),
}


@dataclass(frozen=True, repr=False)
class PluginContext:
    """What the project contributes to every plugin of a run."""

    environment: EnvironmentEntry
    dotenv: Variables
    variables: Variables  # The shell, Meltano's own variables and the top-level `env:`.
    stored: Callable[[str], Block]  # The system database's settings, by namespace.
    upstream: Variables


class _Found(NamedTuple):
    value: Any = None
    expandable: bool = False
    unset: tuple[str, ...] = ()


class Plugin:
    """A plugin as configured for one environment. Its repr shows no setting."""

    def __init__(
        self,
        plugin_type: str,
        entry: PluginEntry,
        context: PluginContext,
        parent: Plugin | None = None,
        lock: PluginEntry | None = None,
    ) -> None:
        self._entry, self._context, self._parent = entry, context, parent
        self._lock = lock or PluginEntry(entry.name)
        self._overrides = context.environment.overrides(plugin_type, entry.name)
        base = parent or self._lock
        inherited = parent.ancestry if parent else filter(None, [entry.inherit_from])

        self.type = plugin_type
        self.name = entry.name
        self.environment = context.environment.name or None
        self.ancestry: tuple[str, ...] = tuple(dict.fromkeys([entry.name, *inherited]))
        self.variant: str | None = entry.variant or base.variant
        self.pip_url: str | None = entry.pip_url or base.pip_url
        self.executable: str = entry.executable or base.executable or self.ancestry[-1]
        self.capabilities: list[str] = entry.capabilities or base.capabilities or []
        written = (each for each in (base.commands, entry.commands) if isinstance(each, dict))
        self.commands: Block = {name: each[name] for each in written for name in each}
        own_namespace = entry.namespace or (base.namespace if len(self.ancestry) == 1 else None)
        self.namespace: str = own_namespace or entry.name.replace("-", "_")
        self.has_definition: bool = (
            parent.has_definition
            if parent
            else bool(lock or (entry.namespace and len(self.ancestry) == 1))
        )
        """False where the lock file is missing, so that only the Hub knows the settings."""

    def __repr__(self) -> str:
        return f"Plugin({self.type!r}, {self.name!r}, environment={self.environment!r})"

    def setting(self, name: str, *aliases: str, default: object = None) -> Any:
        """A setting as the plugin gets it. Extras start with an underscore: `_select`.

        `default` stands in for a missing lock file's default, and is expanded like one. A plugin
        with a lock file or a custom definition gets only the defaults that are written there.
        """
        return self._lookup(name, aliases, default).value

    def unset_variables(self, name: str, *aliases: str, default: object = None) -> list[str]:
        """Variables that the setting's value is built from, but that are not set now."""
        return list(dict.fromkeys(self._lookup(name, aliases, default).unset))

    def nulls(self, name: str) -> list[list[str]]:
        """The paths inside an object setting that the project's files set to null."""
        written = self._config | self._environment_config
        inherited = self._parent.nulls(name) if self._parent else []
        own = [
            key for key, value in written.items() if value is None and key.startswith(f"{name}.")
        ]
        return inherited + [list(split_key(key)) for key in own]

    def inserted(self, name: str) -> list[str]:
        """The values of the variables that the project's files put into a setting. Secrets."""
        written = [*self._config.items(), *self._environment_config.items()]
        names = references([value for key, value in written if key.partition(".")[0] == name])
        scopes = (self._scope, self._context.dotenv, self._context.variables)
        own = [scope.values.get(variable, "") for variable in names for scope in scopes]
        return own + (self._parent.inserted(name) if self._parent else [])

    def is_sensitive(self, name: str) -> bool:
        """Whether the definition marks a setting, or an object that holds it, as secret."""
        return any(
            setting.sensitive or setting.kind in {"password", "oauth"}
            for setting in self._settings.values()
            if any(f"{name}.".startswith(f"{known}.") for known in setting.names)
        )

    def config(self) -> dict[str, Any]:
        """All settings but the extras, as `meltano config print` shows them. Holds secrets."""
        settings = (setting for setting in self._settings.values() if not setting.is_extra)
        return self._assemble(settings)[0]

    def unset_by_setting(self) -> dict[str, tuple[str, ...]]:
        """The settings that `config` lacks in whole or part, with the variables that they need."""
        settings = (setting for setting in self._settings.values() if not setting.is_extra)
        return {each.name: unset for each in settings if (unset := self._resolve(each).unset)}

    def process_variables(self, shared: Mapping[str, str]) -> dict[str, str | None]:
        """What its process gets: the project's `shared` variables, its settings, its `env:` blocks.

        None stands for a value that is built from a variable which is not set.
        """
        own = {
            name: value for name, value in self._scope.values.items() if shared.get(name) != value
        }
        # In a plugin's `env:`, Meltano expands only what the environment's `env:` defines.
        block = {
            name: shared[name] for name in self._context.environment.env or () if name in shared
        }
        variables = self._scope | self.exported | Variables(block).expand_block(own)
        return {
            name: None if variables.built_without.get(name) else value
            for name, value in variables.values.items()
        }

    @property
    def variables(self) -> Mapping[str, str]:
        """Those of the shell, `.env` and the `env:` blocks. Holds secrets."""
        return self._scope.values

    @cached_property
    def exported(self) -> Variables:
        """What an extractor passes on to the loader of its pipeline."""
        return self._identity | self._export(self._settings.values())

    # Definitions

    @cached_property
    def _config(self) -> Block:
        return _flat_config(self._entry)

    @cached_property
    def _environment_config(self) -> Block:
        return _flat_config(self._overrides)

    @cached_property
    def _heritable_settings(self) -> dict[str, Setting]:
        if self._parent:
            settings = dict(self._parent._heritable_settings)
        else:
            settings = {setting.name: setting for setting in self._lock.settings or ()}
            for extra in _EXTRAS.get(self.type, ()):
                value = self._lock.extras.get(extra.name, extra.value)
                settings[extra.name] = replace(extra, value=value)
        settings.update((setting.name, setting) for setting in self._entry.settings or ())
        return _with_undeclared(settings, self._config)

    @cached_property
    def _settings(self) -> dict[str, Setting]:
        return _with_undeclared(self._heritable_settings, self._environment_config)

    def _below(self, names: Iterable[str]) -> Iterator[tuple[str, Setting]]:
        """The settings inside an object, each with the rest of its key."""
        for name in names:
            for key, setting in self._settings.items():
                if key.startswith(f"{name}."):
                    yield key[len(name) + 1 :], setting

    def _presumed(self, name: str, aliases: tuple[str, ...], default: object) -> Setting:
        """The definition that the missing lock file would have held."""
        known = self._settings.get(name) or Setting(name)
        kind = "object" if any(self._below([name])) else known.kind or kind_of(default)
        presumed = replace(known, aliases=[*known.names[1:], *aliases], kind=kind)
        if kind is None and not (found := self._find(presumed)).expandable:
            presumed = replace(presumed, kind=_kind_of_text(found.value))
        return presumed if known.value is not None else replace(presumed, value=default)

    # Variables

    @cached_property
    def _identity(self) -> Variables:
        prefix = variable_name("meltano", self.type.replace("ies", "y").removesuffix("s"))
        parts = {"NAME": self.name, "NAMESPACE": self.namespace, "VARIANT": self.variant}
        return literal({f"{prefix}_{part}": value for part, value in parts.items()})

    @cached_property
    def _variables(self) -> Variables:
        context = self._context
        inherited = self._parent._variables if self._parent else Variables()
        variables = inherited | context.variables | context.upstream | self._identity
        variables |= literal(self._entry.env)
        variables |= variables.expand_block(context.environment.env)
        return variables | literal(self._overrides.env)

    @cached_property
    def _scope(self) -> Variables:
        return self._context.dotenv | self._variables

    @cached_property
    def _extras_scope(self) -> Variables:
        """Extras may also mention the plugin's own settings."""
        return self._scope | self._export(s for s in self._settings.values() if not s.is_extra)

    def _export(self, settings: Iterable[Setting]) -> Variables:
        verb = {"extractors": "extract", "loaders": "load"}.get(self.type, self.type)
        prefixes = [f"meltano_{verb}", *self.ancestry]
        plugin: Plugin | None = self
        while plugin:
            prefixes += [plugin.namespace, plugin._lock.namespace or plugin.namespace]
            plugin = plugin._parent
        values, unset = {}, {}
        for setting in settings:
            found = self._expanded(setting, self._find(setting))
            if found.value is None and not found.unset:
                continue
            text = "" if found.value is None else as_text(found.value)
            for name in {setting.env, *(variable_name(p, setting.name) for p in prefixes)}:
                if name:
                    values[name], unset[name] = text, found.unset
        return Variables(values, unset)

    # Resolution

    def _find(self, setting: Setting) -> _Found:
        """Steps 1 to 6: every source but the default."""
        names = [variable_name(p, n) for n in setting.names for p in (self.name, self.namespace)]
        if len(self.ancestry) == 1:
            names += setting.env_aliases or ()
        for variables in (self._variables, self._context.dotenv):
            for name in names:
                if name in variables.values:
                    return _Found(
                        variables.values[name], unset=variables.built_without.get(name, ())
                    )
        for config in (self._environment_config, self._config):
            for name in setting.names:
                if config.get(name) is not None:
                    return _Found(config[name], expandable=True)
        stored = self._context.stored(f"{self.type}.{self.name}.default").get(setting.name)
        if stored is None and self._parent:
            return self._parent._find(setting)
        return _Found(stored)

    def _expanded(self, setting: Setting, found: _Found) -> _Found:
        """Step 7, the default, and then the variables. What expands to nothing is null."""
        if found.value is None:
            found = _Found(setting.value, expandable=True)
        if not found.expandable or not found.value:
            return found
        scope = self._extras_scope if setting.is_extra else self._scope
        return _Found(scope.expand(found.value) or None, unset=scope.unset(found.value))

    def _resolve(self, setting: Setting) -> _Found:
        found = self._find(setting)
        value, _, unset = self._expanded(setting, found)
        if setting.kind == "object" and found.value is None:
            parts = {key: self._resolve(part) for key, part in self._below(setting.names)}
            if parts:
                value = {key: part.value for key, part in parts.items()}
                unset = tuple(name for part in parts.values() for name in part.unset)
        try:
            return _Found(setting.cast(value), unset=unset)
        except ValueError:
            if unset or value == "":
                return _Found(unset=unset)
            raise SetupError(
                f"The setting `{setting.name}` of {self.name} is not a valid {setting.kind}.",
                f"Correct it; `meltano config list {self.name}` shows where it is set.",
            ) from None

    def _assemble(self, settings: Iterable[Setting]) -> tuple[Block, tuple[str, ...]]:
        flat: Block = {}
        unset: list[str] = []
        for setting in settings:
            found = self._resolve(setting)
            flat[setting.name] = process(found.value, setting.value_post_processor)
            unset += found.unset
        try:
            return config_file(flat), tuple(unset)
        except RecursionError:
            raise SetupError(
                f"A setting of {self.name} is nested too deeply.", "Shorten its dotted key."
            ) from None

    def _lookup(self, name: str, aliases: tuple[str, ...], default: object) -> _Found:
        if not self.has_definition:
            return self._pick(self._presumed(name, aliases, default))
        for key in (name, *aliases):
            declared = next((s for s in self._settings.values() if key in s.names), None)
            found = self._pick(declared or key)
            if found.value is not None or found.unset:
                return found
        return _Found()

    def _pick(self, wanted: Setting | str) -> _Found:
        """One key of the config file, assembled from the settings above, at and below it."""
        name = wanted if isinstance(wanted, str) else wanted.name
        above = [s for key, s in self._settings.items() if name.startswith(f"{key}.")]
        inside = ([] if isinstance(wanted, str) else [wanted]) + [s for _, s in self._below([name])]
        config, unset = self._assemble(above + inside)
        value: Any = config
        for part in split_key(name):
            value = value.get(part) if isinstance(value, dict) else None
        return _Found(value, unset=self._assemble(inside)[1] if above and inside else unset)


def _flat_config(entry: PluginEntry) -> Block:
    return flatten({**(entry.config or {}), **entry.extras})


def _with_undeclared(settings: dict[str, Setting], config: Block) -> dict[str, Setting]:
    """Meltano defines a setting for each key that is configured without one."""
    return settings | {
        key: Setting(key, kind=kind_of(value))
        for key, value in config.items()
        if key not in settings
    }


def _kind_of_text(value: object) -> str | None:
    """The kind of a variable's value, for want of a definition."""
    text = value.strip().lower() if isinstance(value, str) else ""
    if text in {"true", "false"}:
        return "boolean"
    return {"{}": "object", "[]": "array"}.get(text[:1] + text[-1:])
