"""Gives the console that `initialize` wrote Meltano's own level and format.

Meltano ignores `--log-level` and `--log-format` once a project has a logging config.
"""

from __future__ import annotations

import logging.config
from collections.abc import Callable
from typing import Any

FORMATTER = "meltano_default"
"""The formatter's name marks a console as one that stands for Meltano's own."""


def restore_default(
    config: Any, default_config: Callable[..., dict[str, Any]], arguments: dict[str, Any]
) -> None:
    """`config` is being configured, and `arguments` are those of Meltano's `setup_logging`."""
    consoles = [h for h in config["handlers"].values() if h.get("formatter") == FORMATTER]
    if not consoles:
        return
    options = {name: arguments[name] for name in ("log_level", "log_format") if name in arguments}
    default = default_config(**options)
    handler = default["handlers"]["console"]
    configurator: Any = logging.config.DictConfigurator(default)
    formatter = configurator.configure_formatter(
        configurator.config["formatters"][handler["formatter"]]
    )
    root = config["root"]
    level = _number(handler["level"])
    root_level = min(level, _number(root["level"]))

    config["formatters"][FORMATTER] = formatter
    root["level"] = root_level
    for console in consoles:
        console["level"] = level


def _number(level: str | int) -> int:
    return int(logging.getLevelName(level) if isinstance(level, str) else level)
