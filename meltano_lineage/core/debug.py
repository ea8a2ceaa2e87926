"""Our own log, which says why: `--debug` turns it on, and structlog is not imported before.

Give it names, paths, counts and our own sentences. Never a setting's value or a line's text.
"""

from __future__ import annotations

from typing import Any, TextIO

_logger: Any = None


def enable_debug(stream: TextIO) -> None:
    import structlog

    global _logger
    # Values are written as their repr, so that no name can steer a terminal.
    render = structlog.processors.KeyValueRenderer(key_order=["event"])
    _logger = structlog.wrap_logger(structlog.PrintLogger(stream), processors=[render])


def debug(event: str, **facts: object) -> None:
    if _logger:
        _logger.debug(event, **facts)
