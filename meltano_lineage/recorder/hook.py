"""What runs as Meltano reads a logging config that names the recorder's folder.

The config calls `site.addsitedir` as if it made a filter, and that runs `meltano-lineage.pth`.
`dictConfig` makes filters after formatters and before handlers, so handlers can still be changed.
"""

from __future__ import annotations

import inspect
import logging.config
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from meltano_lineage.recorder import console, log_file


def load() -> None:
    """Take three steps, each of which happens whole or not at all. Safe to repeat."""
    with suppress(Exception):
        from meltano_lineage.recorder import invocations

        invocations.watch()
    configurator = _caller(logging.config.__name__, "configure").f_locals["self"]
    setup = _caller("meltano.core.logging.utils", "setup_logging")
    with suppress(Exception):
        log_file.replace_handlers(configurator.config, _project_root(setup.f_locals))
    with suppress(Exception):
        console.restore_default(
            configurator.config, setup.f_globals["default_config"], setup.f_locals
        )


def _caller(module: str, function: str) -> FrameType:
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == function and frame.f_globals.get("__name__") == module:
            return frame
        frame = frame.f_back
    raise LookupError(function)


def _project_root(arguments: dict[str, Any]) -> Path | None:
    """Meltano 4 reads a `--log-config` twice: first before it has found the project."""
    project = arguments["project"]
    return None if project is None else Path(project.root)
