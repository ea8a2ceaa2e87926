"""Where Python's logging sends a line, given the `dictConfig` that Meltano loads."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from meltano_lineage.project.documents import convert, read_yaml
from meltano_lineage.recorder.log_file import is_stand_in

ROOT = ""
_READABLE_PRESETS = (None, "google-cloud-logging")
Level = str | int | None


def level_number(level: Level) -> int:
    number = logging.getLevelName(level.upper()) if isinstance(level, str) else level
    return number if isinstance(number, int) else logging.NOTSET


class Handler(Struct):
    kind: str = field(default="", name="class")
    level: Level = None
    formatter: str | None = None
    filename: str | None = None
    mode: str = "a"
    max_bytes: Any = field(default=0, name="maxBytes")
    stream: str | None = None
    ours: bool = False
    """Whether the recorder takes its place, and with that sets its level and makes its folder."""

    @property
    def takes_info(self) -> bool:
        return self.ours or level_number(self.level) <= logging.INFO

    @property
    def truncates(self) -> bool:
        """A handler that rotates by size appends whatever its mode says."""
        return self.mode.startswith("w") and not self.max_bytes

    @property
    def is_console(self) -> bool:
        return self.kind.endswith(("StreamHandler", "RichHandler")) and not self.filename


class Logger(Struct):
    level: Level = None
    handlers: list[str] | None = None
    propagate: bool | int | None = None


class Routing(Struct):
    formatters: dict[str, dict[str, Any] | None] | None = None
    filters: dict[str, dict[str, Any] | None] | None = None
    handlers: dict[str, Handler] | None = None
    loggers: dict[str, Logger | None] | None = None
    root: Logger | None = None
    disable_existing_loggers: bool | int | None = True

    def __post_init__(self) -> None:
        for name, handler in (self.handlers or {}).items():
            handler.ours = is_stand_in(name, handler.kind, handler.max_bytes)

    @classmethod
    def read(cls, path: Path) -> Routing:
        # Meltano reads this file, unlike meltano.yml, as YAML 1.1: `propagate: no` is false.
        return convert(read_yaml(path, version=(1, 1)), cls, path)

    @property
    def disables_meltano(self) -> bool:
        """Whether loggers that Meltano used before it read the config are switched off."""
        return bool(self.disable_existing_loggers) and "meltano" not in (self.loggers or {})

    def logger(self, name: str) -> Logger:
        loggers = self.loggers or {}
        if name != ROOT:
            return loggers.get(name) or Logger()
        # The root logger has three spellings, of which `root:` is applied last.
        listed = loggers.get("") or loggers.get("root") or Logger()
        root = self.root if self.root and self.root != Logger() else listed
        level = next((x.level for x in (root, listed) if x.level is not None), "WARNING")
        return Logger(level, root.handlers)

    def level_source(self, name: str) -> str:
        """The logger whose level decides which of `name`'s lines exist."""
        return next((x for x in _lineage(name) if level_number(self.logger(x).level)), ROOT)

    def level(self, name: str) -> int:
        return level_number(self.logger(self.level_source(name)).level)

    def path(self, name: str) -> list[str]:
        """The loggers that a line passes, up to the first that does not propagate."""
        passed = []
        for ancestor in _lineage(name):
            passed.append(ancestor)
            if self.logger(ancestor).propagate in (False, 0):
                break
        return passed

    def reached(self, name: str) -> dict[str, Handler]:
        """The handlers that are offered a logger's lines."""
        defined = self.handlers or {}
        attached = (h for logger in self.path(name) for h in self.logger(logger).handlers or ())
        return {handler: defined[handler] for handler in attached if handler in defined}

    def folders(self, root: Path) -> list[Path]:
        """Meltano opens the file of every handler, attached or not."""
        names = (handler.filename for handler in (self.handlers or {}).values())
        return list(dict.fromkeys((root / name).parent for name in names if name))

    def formatter(self, handler: Handler) -> dict[str, Any]:
        return (self.formatters or {}).get(handler.formatter or "") or {}

    def writes_json(self, handler: Handler) -> bool:
        """Whether a handler writes a file of Meltano's JSON lines. A preset renames their keys."""
        formatter = self.formatter(handler)
        parts = [str(formatter.get(key)) for key in ("()", "processor", "processors")]
        is_json = parts[0].endswith(".json_formatter") or "JSONRenderer" in "".join(parts)
        is_file = handler.filename and not handler.filename.startswith("/dev/")
        return bool(is_file and is_json and formatter.get("preset") in _READABLE_PRESETS)


def _lineage(name: str) -> list[str]:
    parts = name.split(".") if name else []
    return [".".join(parts[:length]) for length in range(len(parts), -1, -1)]
