"""Writes the recorder's lines into JSON log files and JSON consoles, never into text ones."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from datetime import datetime, timezone
from typing import Any

LOGGER = "meltano.core.plugin_invoker"


def write(event: str, **members: Any) -> None:
    logger = logging.getLogger(LOGGER)
    line = {"event": event, "level": "info", **as_json(members)}
    line["timestamp"] = f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%S.%fZ}"
    # By these two attributes, structlog's formatter knows that the message is its dictionary.
    record = logging.makeLogRecord(
        {"name": LOGGER, "levelno": logging.INFO, "levelname": "INFO", "msg": line}
        | {"_logger": logger, "_name": "info"}
    )
    for handler in json_handlers():
        handler.handle(record)


def json_handlers() -> Iterator[logging.Handler]:
    logger: logging.Logger | None = logging.getLogger(LOGGER)
    while logger:
        for handler in logger.handlers:
            steps = getattr(handler.formatter, "processors", ())
            is_json = any(type(step).__name__ == "JSONRenderer" for step in steps)
            if (
                is_json
                and isinstance(handler, logging.StreamHandler)
                and handler.level <= logging.INFO
            ):
                yield handler
        logger = logger.parent if logger.propagate else None


def as_json(value: Any) -> Any:
    """Without the fields of dataclasses that have their default."""
    if isinstance(value, dict) and any(map(is_dataclass, value.values())):
        return {key: as_json(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(child) for child in value]
    if not is_dataclass(value):
        return value
    return {
        field.name: as_json(child)
        for field in fields(value)
        if (child := getattr(value, field.name))
        != (field.default_factory() if callable(field.default_factory) else field.default)
    }
