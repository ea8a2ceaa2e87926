"""A connector's captured settings, and the view of them that a rule reads."""

from __future__ import annotations

import os.path
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from meltano_lineage.core.datasets import Gap
from meltano_lineage.store.evidence.pipelines import Connector

RECORD_FIX = (
    "On Meltano 3.4 or later, run `meltano invoke lineage:initialize`, so that runs are recorded."
)


class UnresolvedError(Exception):
    """A name depends on something that the evidence does not hold."""

    def __init__(self, reason: str, fix: str) -> None:
        super().__init__(reason)
        self.gap = Gap(reason, fix)


def naming_fix(plugin: str) -> str:
    return (
        "name its datasets in the utility's `connectors` setting: "
        f"`connectors: {{{plugin}: {{namespace: ..., name: ...}}}}`."
    )


class Config:
    """Settings under their main names. Reading one that is not known raises `UnresolvedError`."""

    def __init__(self, connector: Connector, settings: Iterable[str], stand_in: str = "") -> None:
        self.connector = connector
        self.stand_in = stand_in or connector.name
        """What names its account where that is secret."""
        self._spellings = {names[0]: names for names in (spec.split("|") for spec in settings)}

    def get(self, name: str, default: Any = None) -> Any:
        if self.connector.gap:
            raise UnresolvedError(self.connector.gap.reason, self.connector.gap.fix)
        for spelling in self._spellings[name]:
            if spelling in self.connector.unresolved:
                raise self._unresolved(spelling)
            if spelling in self.connector.settings:
                return self.connector.settings[spelling]
        return default

    def text(self, *names: str, default: str = "") -> str:
        """The first of these settings that is not empty."""
        return next((str(value) for name in names if (value := self.get(name))), default)

    def required(self, *names: str) -> str:
        if value := self.text(*names):
            return value
        raise self.lacks(f"`{names[0]}` setting")

    def flag(self, name: str, *, default: bool = False) -> bool:
        return str(self.get(name, default)).lower() in ("true", "1", "yes", "on")

    def number(self, name: str, default: int = 0) -> int:
        value = str(self.get(name, default))
        if not value.isdecimal():
            raise self.lacks(f"whole number in `{name}`")
        return int(value)

    def item(self, name: str, key: str, stream: str) -> dict[str, Any]:
        """The one entry of a list setting whose `key` names the stream."""
        found: list[dict[str, Any]] = [
            entry for entry in self.get(name, ()) if entry.get(key) == stream
        ]
        if len(found) != 1:
            raise self.lacks(f"single entry in `{name}` for each stream")
        return found[0]

    def refuse(self, name: str, *, instead: str) -> None:
        """Raise if this setting names a file, whose content takes the place of `instead`."""
        if self.text(name):
            plugin = self.connector.name
            raise UnresolvedError(
                f"{plugin} takes its `{instead}` from the file in `{name}`, which is not read.",
                f"Move its content to `{instead}`, or {naming_fix(plugin)}",
            )

    def gaps(self, *names: str) -> tuple[Gap, ...]:
        """Why `text` cannot read these settings, if it cannot."""
        try:
            self.text(*names)
        except UnresolvedError as error:
            return (error.gap,)
        return ()

    def absolute(self, path: str) -> str:
        return os.path.normpath(Path(self.connector.directory, path))

    def lacks(self, what: str) -> UnresolvedError:
        plugin = self.connector.name
        fix = f"Set it in meltano.yml, or {naming_fix(plugin)}"
        return UnresolvedError(f"{plugin} has no {what}.", fix)

    def _unresolved(self, name: str) -> UnresolvedError:
        plugin = self.connector.name
        setting = f"`{name}` setting of {plugin}"
        if name in self.connector.scheduled and not self.connector.environment_known:
            return UnresolvedError(
                f"The {setting} differs between environments, "
                "and the log does not tell which one the run had.",
                RECORD_FIX,
            )
        if name in self.connector.scheduled:
            return UnresolvedError(
                f"A schedule's `env` changes the {setting}, "
                "and the log does not name the schedule.",
                RECORD_FIX,
            )
        if listed := ", ".join(f"${variable}" for variable in self.connector.unresolved[name]):
            return UnresolvedError(
                f"The {setting} depends on {listed}, which was not set.",
                f"Set it in .env or wherever lineage runs, or {naming_fix(plugin)}",
            )
        return UnresolvedError(
            f"The {setting} was not kept, as it could hold a secret.",
            f"Move credentials to settings of their own, or {naming_fix(plugin)}",
        )
