"""Where a dbt project keeps its files, and which database its profile names.

The utility reads the project's files with this too. Jinja is among Meltano's own libraries.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from meltano_lineage.core.text import has_jinja
from meltano_lineage.recorder.dbt_records import ProfileOutput
from meltano_lineage.recorder.settings import sanitise

PROJECT_FILE = "dbt_project.yml"
PROFILES_FILE = "profiles.yml"
_SECRET = "DBT_ENV_SECRET"
EXTENSION = "dbt_invoker"
PROGRAMS = ("dbt", EXTENSION, "dbt-ol")
_LOCATION_KEYS = (
    *("account", "account_id", "host", "method", "path", "port", "region", "region_name"),
    *("role_arn", "server", "software_host"),
)
"""The only keys of a profile's output that are ever rendered."""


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
    read_yaml: Callable[[Path], dict[str, Any]] = field(repr=False)

    @cached_property
    def target_path(self) -> Path:
        written = self.variables.get("DBT_TARGET_PATH") or self._setting("target-path")
        return (self.directory / (written or "target")).resolve()

    @cached_property
    def profiles_file(self) -> Path | None:
        if named := self.variables.get("DBT_PROFILES_DIR"):
            folders = [self.working_directory / named]
        else:
            folders = [self.directory, self.working_directory, Path("~/.dbt").expanduser()]
        return next(filter(Path.is_file, (folder / PROFILES_FILE for folder in folders)), None)

    @cached_property
    def target(self) -> str | None:
        """The name of the profile's output, unless a command names another."""
        return self.variables.get("DBT_TARGET") or self.rendered(
            self._profile.get("target", "default")
        )

    def output(self, target: str | None = None) -> ProfileOutput | None:
        outputs = self._profile.get("outputs")
        output = outputs.get(target or self.target) if isinstance(outputs, dict) else None
        if not isinstance(output, dict):
            return None
        keys = (key for key in _LOCATION_KEYS if key in output)
        return {key: _without_secrets(key, self.rendered(output[key])) for key in keys}

    @property
    def name(self) -> str | None:
        return self._setting("name")

    def folders(self, kind: str) -> list[Path]:
        """Those of `model`, `macro`, `seed` or `snapshot` files."""
        written = self._document.get(f"{kind}-paths")
        names = map(self.rendered, written) if isinstance(written, list) else [f"{kind}s"]
        return [self.directory / name for name in names if name]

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
        return self.read_yaml(file) if file.is_file() else {}

    @cached_property
    def _profile(self) -> dict[str, Any]:
        """Not rendered. It holds passwords."""
        name = self.variables.get("DBT_PROFILE") or self._setting("profile")
        profile = self.profiles_file and self.read_yaml(self.profiles_file).get(name or "")
        return profile if isinstance(profile, dict) else {}


def _without_secrets(key: str, value: str | None) -> str | None:
    if value is None:
        return None
    if key != "path":
        return value if sanitise("name", value.removeprefix("https://")) else None
    kept: str | None = sanitise(key, value)
    return kept if "://" in value else kept and value.partition("?")[0]  # As it is written.


def render(template: str, **functions: Callable[..., object]) -> str | None:
    """Without dbt. None if the template needs more than `functions`, or one of them raises."""
    if not has_jinja(template):
        return template
    from meltano_lineage.core import templates

    with suppress(templates.RenderError):
        return templates.render(template, functions)
    return None
