"""What `aws logs` and `gcloud logging` export, as a log: one entry a line, oldest first."""

from __future__ import annotations

import codecs
import re
from datetime import datetime
from typing import IO

import msgspec
from msgspec import Raw, Struct

from meltano_lineage.errors import SetupError
from meltano_lineage.logs.lines import UNDECODABLE, utc

MAX_EXPORT_BYTES = 256 * 2**20
_DOCUMENT = re.compile(
    rb"\s*(?:\[\s*(?:\{|\]\s*\Z)"
    rb'|\{\s*(?:"next\w*Token"\s*:\s*"[^"]*"\s*,\s*)*"(?:events|searchedLogStreams)"\s*:\s*\[)'
)
_CLOUD_LOGGING_LINES = re.compile(rb'\s*\{(?:\s*"insertId"|(?=.*"insertId").*"\w+Payload")')


class _Page(Struct):
    events: list[Raw]


class _Entry(Struct, gc=False):
    timestamp: datetime | float | None = None


_decode_document = msgspec.json.Decoder(list[Raw] | _Page).decode
_decode_entry = msgspec.json.Decoder(_Entry).decode


def is_export(head: bytes) -> bool:
    """One JSON document, or Cloud Logging's entries, which come in any order."""
    head = head.removeprefix(codecs.BOM_UTF8)
    return bool(_DOCUMENT.match(head) or _CLOUD_LOGGING_LINES.match(head))


def lines_of_export(content: IO[bytes], name: str) -> bytes:
    text = content.read(MAX_EXPORT_BYTES + 1)
    if len(text) > MAX_EXPORT_BYTES:
        raise SetupError(
            f"{name} is an export of more than {MAX_EXPORT_BYTES // 2**20} MiB.",
            "Export a shorter time, or only Meltano's containers.",
        )
    try:
        entries = _oldest_first(_entries(text.removeprefix(codecs.BOM_UTF8)))
        return b"".join(msgspec.json.format(entry, indent=-1) + b"\n" for entry in entries)
    except UNDECODABLE:
        raise SetupError(
            f"{name} begins as an export of a platform's log, but is cut short or damaged.",
            "Export it again, into a file of its own.",
        ) from None


def _entries(text: bytes) -> list[Raw]:
    if not _DOCUMENT.match(text):
        entries: list[Raw] = msgspec.json.Decoder(Raw).decode_lines(text)
        return entries
    document = _decode_document(text)
    return document.events if isinstance(document, _Page) else document


def _oldest_first(entries: list[Raw]) -> list[Raw]:
    dated = [(_time_of(entry), entry) for entry in entries]
    if dated and dated[0][0] > dated[-1][0]:
        dated.reverse()  # Entries of one instant are newest first too.
    return [entry for _, entry in sorted(dated, key=lambda pair: pair[0])]


def _time_of(entry: Raw) -> float:
    time = _decode_entry(entry).timestamp
    return utc(time).timestamp() if isinstance(time, datetime) else time or 0
