"""Keeps records out of the JSON log. At DEBUG, Meltano logs all that passes between plugins."""

from __future__ import annotations

import json
import logging
from copy import copy
from typing import Any

_SINGER_COMMANDS = ("elb", "extractor", "loader")


class LogFilter:
    def reduce(self, record: logging.LogRecord) -> logging.LogRecord | None:
        """The record as the log may hold it, if at all. Other handlers get the original."""
        line: Any = record.msg
        is_singer = isinstance(line, dict) and line.get("cmd_type") in _SINGER_COMMANDS
        if is_singer and line.get("stdio") == "stdout":
            return _with_text(record, line, _schema_message(line["event"]))
        return record if record.levelno >= logging.INFO else None


def _with_text(
    record: logging.LogRecord, line: dict[str, Any], text: str | None
) -> logging.LogRecord | None:
    if text is None:
        return None
    reduced = copy(record)
    reduced.msg = {**line, "event": text}
    return reduced


def _schema_message(text: str) -> str | None:
    if '"SCHEMA"' not in text:
        return None
    from meltano_lineage.errors import SetupError
    from meltano_lineage.singer.schemas import outline

    try:
        message = json.loads(text)
        if message["type"] != "SCHEMA":
            return None
        schema = outline(message["schema"])
        return json.dumps({"type": "SCHEMA", "stream": message["stream"], "schema": schema})
    except (ValueError, LookupError, TypeError, RecursionError, SetupError):
        return None
