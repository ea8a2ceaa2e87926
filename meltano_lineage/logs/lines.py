"""One log line, decoded. Every line is read as a `Line`; the few that matter, again as `Detail`."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from functools import cache
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from meltano_lineage.logs.metrics import Metric

UNDECODABLE = (msgspec.DecodeError, ValueError, RecursionError)
_MILLISECONDS_FROM = 1e11
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (1969, 9000))
_Shape = TypeVar("_Shape", bound=Struct)


class PluginException(Struct, gc=False):
    type: str = ""


class Line(Struct, gc=False):
    """What the hot loop needs. Each field here costs time on every line of the log."""

    stdio: Literal["stdout", "stderr"] | None = None
    cmd_type: str | None = None
    job_name: str | None = None
    name: str | None = None
    event: str = ""
    run_id: str | None = None
    timestamp: datetime | None = None
    metric_info: Metric | None = None
    plugin_exception: PluginException | None = None
    plugin_logger: str | None = None


class _UsualLine(Line, kw_only=True, gc=False):
    """A line without `event` is refused, so that only such lines pay for a second look."""

    event: str


class _CloudLine(Line, gc=False):
    """As Meltano's preset `google-cloud-logging` writes it."""

    event: str = msgspec.field(default="", name="message")


class Detail(Struct, gc=False):
    producer: bool = False
    consumer: bool = False
    type: str | None = None
    state_id: str | None = None
    block_type: str | None = None
    success: bool | None = None
    duration_seconds: float | None = None
    status: str | None = None
    err: str | None = None
    exit_codes: Any = None
    code: int | None = None
    mapping_name: str | None = None


decode_line: Callable[[bytes], Line] = msgspec.json.Decoder(_UsualLine).decode
_decode_cloud_line = msgspec.json.Decoder(_CloudLine).decode
_decode_detail = msgspec.json.Decoder(Detail).decode


def unusual_line(raw: bytes) -> Line | None:
    """Read what `decode_line` refused. None if it is not JSON."""
    if b'"event":' not in raw:
        with suppress(*UNDECODABLE):
            return _decode_cloud_line(raw)
    return salvage(raw, Line)


def detail_of(raw: bytes) -> Detail:
    try:
        return _decode_detail(raw)
    except UNDECODABLE:
        return salvage(raw, Detail) or Detail()


def salvage(raw: bytes, shape: type[_Shape]) -> _Shape | None:
    """Read a line that the fast decoder refused, less its wrong-typed keys. None if not JSON."""
    text = raw.decode("utf-8-sig", "replace")
    if not text.lstrip().startswith("{"):
        return None
    try:
        found = json.loads(text)
    except UNDECODABLE:
        return None
    found["timestamp"] = _timestamp(found.get("timestamp"))
    found.setdefault("event", found.get("message"))
    kept = {}
    for name, annotation in _fields(shape):
        if (value := found.get(name)) is not None:
            with suppress(*UNDECODABLE):
                # The round trip replaces lone surrogates, which could not be stored.
                clean = json.dumps(value, ensure_ascii=False).encode(errors="replace")
                kept[name] = msgspec.json.decode(clean, type=annotation, strict=False)
    return shape(**kept)


def utc(time: datetime) -> datetime:
    """Meltano writes UTC, so that is what a time without an offset means."""
    if not _EARLIEST.year < time.year < _LATEST.year:  # Damaged, and no room for arithmetic.
        return _EARLIEST if time.year <= _EARLIEST.year else _LATEST
    if time.tzinfo is timezone.utc:
        return time
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


@cache
def _fields(shape: type[Struct]) -> list[tuple[str, Any]]:
    return [(field.name, field.type) for field in msgspec.structs.fields(shape)]


def _timestamp(value: object) -> str | None:
    if isinstance(value, str):
        return value.replace(",", ".")
    if isinstance(value, int | float):
        with suppress(OverflowError, OSError, ValueError):
            seconds = value / 1000 if value > _MILLISECONDS_FROM else value
            return datetime.fromtimestamp(seconds, timezone.utc).isoformat()
    return None
