"""The recorder's lines, added to their run."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from meltano_lineage.logs.blocks import Role
from meltano_lineage.logs.lines import salvage, utc
from meltano_lineage.store.evidence.runs import PipelineRun

_MAX_RECORDS = 200


class RecordLine(Struct, gc=False):
    role: Role | None = None
    command: Literal["run", "el"] = "run"
    environment: str | None = None
    catalog_cached: bool = False
    catalog_discovered: datetime | None = None
    record: msgspec.Raw = msgspec.Raw()
    """Decoded later, and only once for all the runs that have the same."""


_decode = msgspec.json.Decoder(RecordLine).decode


def parse_record(raw: bytes) -> RecordLine:
    try:
        return _decode(raw)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return salvage(raw, RecordLine) or RecordLine()


def add_record(run: PipelineRun, line: RecordLine) -> None:
    if len(run.records) < _MAX_RECORDS:
        run.records.append(bytes(line.record).decode(errors="replace"))
    run.environment, run.disputed_environments = line.environment, []
    if line.role == "extractor":
        run.catalog_cached = line.catalog_cached
        run.catalog_discovered = line.catalog_discovered and utc(line.catalog_discovered)
