"""Keeps records and salts out of the JSON log.

At DEBUG, Meltano logs all that passes between plugins. It also has them write their own debug
lines, and logs those as INFO, like any other line of theirs.
"""

from __future__ import annotations

import json
import logging
import re
from copy import copy
from typing import Any

LEFT_OUT = "(left out)"
# What `logs/` reads of a plugin's stderr. At DEBUG, nothing else of it is kept.
_READ = re.compile(
    r"METRIC: |LINEAGE: \{|Beginning (?:\w+ )?sync of |, Meltano SDK v\d|Exiting normally$"
    r"|Loading (?:\d+ rows )?into |Writing to destination file |Uploading .+ to bucket "
    r"|Inserting with SQL: |Creating\.\.\. CREATE TABLE |(?:Adding|Versioning) column: ALTER TABLE "
    r"|(?:^\s*|select |Running )SELECT |selected but do(?:es)? not exist|Detected new columns "
    r"|Stream `[^`]+`: (?:Difference detected|Not running discovery)"
    r"|Beginning to sync |Pure Logical Replication upto "
)
_TRACEBACK = "Traceback (most recent call last):"
_FILTER_RULE = "' filter rule: "  # The Singer SDK logs a `__filter__` whole, at INFO.
# The one DEBUG line that is read names a mapping, and has its whole config too.
_MAPPING_KEYS = ("event", "level", "mapping_name", "run_id", "timestamp")
_SINGER_COMMANDS = ("elb", "extractor", "loader", None)  # None is discovery, and `invoke`.


class LogFilter:
    def __init__(self) -> None:
        self._in_traceback: set[object] = set()
        self._left_out: set[object] = set()
        """The plugins that have a line which says so, since the last line that was kept."""

    def reduce(self, record: logging.LogRecord) -> logging.LogRecord | None:
        """The record as the log may hold it, if at all. Other handlers get the original."""
        line: Any = record.msg
        is_singer = isinstance(line, dict) and line.get("cmd_type") in _SINGER_COMMANDS
        stdio = line.get("stdio") if is_singer else None
        if stdio == "stdout":
            message = _schema_message(line["event"])
            return _with_line(record, {**line, "event": message}) if message else None
        if record.levelno < logging.INFO:
            if is_singer and "mapping_name" in line:
                return _with_line(record, {key: line[key] for key in _MAPPING_KEYS if key in line})
            return None
        if stdio == "stderr" and not self._is_safe(line, record.name):
            # One line stays, as it tells that the plugin ran.
            plugin = line.get("name"), line.get("cmd_type")
            is_first = plugin not in self._left_out
            self._left_out.add(plugin)
            return _with_line(record, {**line, "event": LEFT_OUT}) if is_first else None
        self._left_out.clear()
        return record

    def _is_safe(self, line: dict[str, Any], logger: str) -> bool:
        text, plugin = line["event"], line.get("name")
        if _FILTER_RULE in text:
            return False
        has_own_level = "plugin_logger" in line
        if has_own_level or not logging.getLogger(logger).isEnabledFor(logging.DEBUG):
            return True
        if text.endswith(_TRACEBACK):
            self._in_traceback.add(plugin)
        elif plugin not in self._in_traceback:
            return _READ.search(text) is not None
        elif not text[:1].isspace():
            self._in_traceback.remove(plugin)
        return True


def _with_line(record: logging.LogRecord, line: dict[str, Any]) -> logging.LogRecord:
    reduced = copy(record)
    reduced.msg = line
    return reduced


def _schema_message(text: str) -> str | None:
    if '"SCHEMA"' not in text:
        return None
    try:
        from meltano_lineage.singer.schemas import outline

        message = json.loads(text)
        if message["type"] != "SCHEMA":
            return None
        schema = outline(message["schema"])
        return json.dumps({"type": "SCHEMA", "stream": message["stream"], "schema": schema})
    except Exception:  # It is no such message, or Meltano's Python is too old for `outline`.
        return None
