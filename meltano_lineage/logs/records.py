"""The recorder's lines, added to their run."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from meltano_lineage.logs.lines import UNDECODABLE, salvage, utc
from meltano_lineage.recorder.records import Role
from meltano_lineage.store.evidence.runs import PipelineRun

_MAX_RECORDS = 200
_KEY = b'"record": '
_LEFT_OUT = b'"left out"'
_recent: deque[tuple[bytes, str]] = deque(maxlen=16)
"""Records as they were logged, and as text."""


class RecordLine(Struct, gc=False):
    role: Role | None = None
    command: Literal["run", "el"] = "run"
    environment: str | None = None
    catalog_cached: bool = False
    catalog_discovered: datetime | None = None
    record: msgspec.Raw = msgspec.Raw()
    """Decoded later, and only once for all the runs that have the same."""


_decode = msgspec.json.Decoder(RecordLine).decode


def parse_record(raw: bytes) -> tuple[RecordLine, str]:
    """The line and its record. That holds a whole catalog, so a repeated one is not parsed."""
    start = raw.find(_KEY) + len(_KEY)
    for logged, text in tuple(_recent):
        if raw.startswith(logged, start):
            with suppress(*UNDECODABLE):
                line = _decode(raw[:start] + _LEFT_OUT + raw[start + len(logged) :])
                if bytes(line.record) == _LEFT_OUT:
                    return line, text
    try:
        line = _decode(raw)
    except UNDECODABLE:
        line = salvage(raw, RecordLine) or RecordLine()
    logged = bytes(line.record)
    text = logged.decode(errors="replace")
    if logged.startswith(b"{"):
        _recent.appendleft((logged, text))
    return line, text


def add_record(run: PipelineRun, line: RecordLine, record: str) -> None:
    if len(run.records) < _MAX_RECORDS:
        run.records.append(record)
    run.environment, run.disputed_environments = line.environment, []
    if line.role == "extractor":
        run.catalog_cached = line.catalog_cached
        run.catalog_discovered = line.catalog_discovered and utc(line.catalog_discovered)
