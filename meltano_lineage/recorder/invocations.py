"""Notices each plugin that Meltano is about to start.

Meltano has no hook for that, but it logs `Invoking: [...]` at DEBUG once the plugin's config and
catalog are written. Its invoker is then on the stack. If a later Meltano does otherwise, nothing is
recorded, and `check` says so.
"""

from __future__ import annotations

import gc
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, NamedTuple

from meltano_lineage.recorder.lines import LOGGER, json_handlers


class Invocation(NamedTuple):
    """Its arguments and variables hold secrets."""

    invoker: Any
    """Meltano's `PluginInvoker`."""
    arguments: list[str]
    variables: Mapping[str, str]
    run_id: str | None
    later: Sequence[Any] = ()
    """The blocks of `meltano run` after this one."""


def watch() -> None:
    """Wrap the logger's `debug`, which structlog calls at any level, so no level has to change."""
    logger = logging.getLogger(LOGGER)
    if "debug" in vars(logger):
        return
    original = logger.debug

    def debug(message: Any, *arguments: Any, **options: Any) -> None:
        with suppress(Exception):
            if message["event"].startswith("Invoking: ") and any(json_handlers()):
                with _no_collection():
                    _starting(sys._getframe(), message.get("run_id"))
        original(message, *arguments, **options)

    vars(logger)["debug"] = debug


@contextmanager
def _no_collection() -> Iterator[None]:
    """Parsing a catalog would set off a collection of Meltano's whole heap, which takes longer."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _starting(frame: FrameType | None, run_id: str | None) -> None:
    if watching_dbt := sys.modules.get(f"{__package__}.dbt"):
        watching_dbt.ended()
    frames: dict[str, FrameType] = {}
    later = ()
    while frame:
        if frame.f_globals.get("__name__") == LOGGER:
            frames.setdefault(frame.f_code.co_name, frame)  # Discovery runs inside a tap's start.
        elif frame.f_code.co_name == "_run_blocks":
            with suppress(Exception):
                later = frame.f_locals["parsed_blocks"][frame.f_locals["idx"] + 1 :]
        frame = frame.f_back
    if "dump" in frames:  # `--dump` prepares a plugin, and does not start it.
        return
    names = frames["_invoke"].f_locals
    invocation = Invocation(names["self"], names["popen_args"], names["popen_env"], run_id, later)
    if invocation.invoker.plugin.type.value in ("extractors", "mappers", "loaders"):
        from meltano_lineage.recorder import pipelines

        pipelines.starting(invocation)
    else:
        from meltano_lineage.recorder import dbt

        dbt.starting(invocation)
