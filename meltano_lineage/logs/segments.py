"""Reading on from where the last read stopped. A file is known by its content, not its name."""

from __future__ import annotations

import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timezone
from typing import IO, cast

from msgspec import Struct

from meltano_lineage.core.files import reading
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.discovery import Log, LogFile
from meltano_lineage.logs.exports import is_export, lines_of_export
from meltano_lineage.logs.lines import Line, salvage, utc
from meltano_lineage.logs.wrapping import holds_json_object

MAX_LINE_BYTES = 64 * 2**20
MAX_LINES_PER_BYTE = 4
_CHUNK_BYTES = 2**18
_HEAD_BYTES = 2**16
_TAIL_BYTES = 1024
_ATTEMPTS = 10
_DATED_LINE = re.compile(rb'"timestamp\\*"[^\n]*\n')
_WRAPPED_TIME = re.compile(rb'(?:^(?=\d{4}-\S+T)|"timestamp\\*": ?\\*")([\w:.+-]+)')
_GZIP_MAGIC = b"\x1f\x8b"
_BROKEN_GZIP = (EOFError, zlib.error, gzip.BadGzipFile)
_UNREADABLE = b"?"
"""Stands in for what could not be read, so that it is counted as a damaged line."""


class Cursor(Struct, omit_defaults=True):
    log: str
    seen: date
    offset: int = 0
    """In the inflated content, so that it holds when the file is gzipped."""
    lines: int = 0
    inflated_size: int | None = None
    """The size of the gzip file that was read to its end."""
    split_from: int | None = None
    """An offset before the first piece of a split line whose last piece has not been read."""
    foreign: bool = False
    """None of the lines so far is Meltano's."""
    tail: tuple[int, int, str] | None = None
    """The start, end and digest of the last bytes read, by which a rewritten file is told."""

    def advance(self, length: int, last: bytes) -> None:
        """Pass `length` bytes, which end with `last`."""
        self.offset += length
        if last.strip():
            self.tail = self.offset - len(last), self.offset, _digest(last)


class RotatedError(Exception):
    """The file under a name is no longer the one that was listed."""


@dataclass(frozen=True)
class Segment:
    """One file of a log, as identified by its head."""

    file: LogFile
    gzipped: bool
    head: bytes
    fingerprint: str | None
    """None until the file has a whole line with a time stamp."""
    first_logged: datetime | None

    def unread(self, cursor: Cursor) -> int:
        """Roughly how many stored bytes are new."""
        if self.gzipped:
            return 0 if cursor.inflated_size == self.file.size else self.file.size
        return max(self.file.size - cursor.offset, 0)


def segments_of(log: Log) -> list[Segment]:
    """The log's files, oldest first, from a moment at which it was not being rotated."""
    with reading(log.name):
        for _ in range(_ATTEMPTS):
            with suppress(FileNotFoundError):
                segments = [_identify(file) for file in log.files()]
                again = log.files()
                if [file.name for file in again] == [s.file.name for s in segments] and all(
                    now.size >= s.file.size for now, s in zip(again, segments, strict=True)
                ):
                    segments = list(map(_in_lines, segments))
                    latest = datetime.max.replace(tzinfo=timezone.utc)
                    return sorted(segments, key=lambda s: (s.first_logged or latest, s.file.age))
    raise SetupError(f"{log.name} is rotated faster than it can be read.", "Rotate it less often.")


def read_on(segment: Segment, cursor: Cursor) -> Iterator[tuple[list[bytes], int, int]]:
    """Yield new lines, the number of the first, and how far into the stored file they reach.

    The cursor is past the lines by the time that they are yielded.
    """
    pending, length = bytearray(), 0
    for chunk, reached in _chunks(segment, cursor):
        lines = io.BytesIO(chunk).readlines()
        rest = b"" if chunk.endswith(b"\n") else lines.pop()
        if lines:
            if length + len(lines[0]) > MAX_LINE_BYTES:
                lines[0] = _UNREADABLE
            elif pending:
                pending += lines[0]
                lines[0] = cast("bytes", pending)  # Not copied: it can be very long.
            if cursor.lines > MAX_LINES_PER_BYTE * max(reached, _CHUNK_BYTES // 4):
                raise SetupError(
                    f"{segment.file.name} inflates to far more lines than any log of its size.",
                    "Move it away from the logs.",
                )
            end = len(chunk) - len(rest)
            cursor.advance(length + end, chunk[max(end - _TAIL_BYTES, 0) : end])
            cursor.lines += len(lines)
            pending, length = bytearray(), 0
            yield lines, cursor.lines - len(lines) + 1, reached
        length += len(rest)
        if length > MAX_LINE_BYTES:
            pending.clear()
        else:
            pending += rest
    # A last line without a newline is whole if it parses. If not, it is still being written.
    last = bytes(pending) if pending.rstrip().endswith(b"}") else b""
    if salvage(last, Line) or holds_json_object(last):
        cursor.advance(length, last[-_TAIL_BYTES:])
        yield [last], cursor.lines + 1, segment.file.size
    elif pending and segment.gzipped and cursor.inflated_size:
        yield [_UNREADABLE], cursor.lines + 1, segment.file.size


def read_again(segment: Segment, start: int, end: int) -> Iterator[bytes]:
    """The lines between two offsets."""
    for lines, _, _ in read_on(segment, Cursor("", date.min, start)):
        for line in lines:
            if (start := start + len(line)) > end:
                return
            yield line


def was_rewritten(segment: Segment, cursor: Cursor) -> bool:
    """Whether the last bytes read have moved or gone, as in an export that was made anew."""
    if cursor.tail and (segment.unread(cursor) or not segment.gzipped):
        start, end, digest = cursor.tail
        with suppress(OSError, *_BROKEN_GZIP), _opened(segment.file) as (_, content):
            content.seek(start)
            if _digest(content.read(end - start)) != digest:
                content.seek(0)  # With another head it has been rotated since it was listed.
                return content.read(len(segment.head)) == segment.head
    return False


def tail_digest(segment: Segment, end: int) -> str:
    """Of the stored bytes before an offset. It fits nothing if the file is gone."""
    with suppress(OSError, *_BROKEN_GZIP), _opened(segment.file) as (stored, content):
        if content.read(len(segment.head)) == segment.head:
            return _digest_before(stored, end)
    return "gone"


def first_ending_at(segment: Segment, tails: Sequence[tuple[int, str]]) -> tuple[int, str] | None:
    """The first of these offsets and digests that fits the file, or did before it was gzipped."""
    for is_inflated in (False, True)[: 1 + segment.gzipped] if tails else ():
        with suppress(OSError, *_BROKEN_GZIP), _opened(segment.file) as (stored, content):
            for end, digest in tails:
                if not digest or digest == _digest_before(content if is_inflated else stored, end):
                    return end, digest
    return None


def _digest_before(stream: IO[bytes], end: int) -> str:
    stream.seek(start := max(end - _TAIL_BYTES, 0))
    return _digest(stream.read(end - start))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _chunks(segment: Segment, cursor: Cursor) -> Iterator[tuple[bytes, int]]:
    with reading(segment.file.name):
        try:
            yield from _chunks_of_same_file(segment, cursor)
        except _BROKEN_GZIP:
            return  # Still being written, perhaps: it is tried again by the next read.
        except (FileNotFoundError, RotatedError):
            pass
        else:
            return
    raise RotatedError


def _chunks_of_same_file(segment: Segment, cursor: Cursor) -> Iterator[tuple[bytes, int]]:
    with _opened(segment.file) as (stored, content):
        if content.read(len(segment.head)) != segment.head:
            raise RotatedError
        content.seek(cursor.offset)
        if isinstance(content, gzip.GzipFile):
            while chunk := content.read1(_CHUNK_BYTES):
                yield chunk, stored.tell()
            cursor.inflated_size = segment.file.size
            return
        while chunk := content.read(_CHUNK_BYTES):
            if _was_truncated(content, segment.head):
                raise RotatedError
            yield chunk, stored.tell()


def _was_truncated(content: IO[bytes], head: bytes) -> bool:
    """logrotate's `copytruncate` changes a local file under the hands of its reader."""
    if not isinstance(content, io.BufferedReader):
        return False
    raw = content.raw
    position = raw.tell()
    raw.seek(0)
    changed: bool = raw.read(len(head)) != head
    raw.seek(position)
    return changed


@contextmanager
def _opened(file: LogFile) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    with file.open() as stored:
        gzipped = stored.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
        stored.seek(0)
        yield stored, cast("IO[bytes]", gzip.GzipFile(fileobj=stored)) if gzipped else stored


def _identify(file: LogFile) -> Segment:
    """The head runs to the end of the first dated line: a banner may be the same in every file."""
    head, dated = b"", None
    with _opened(file) as (stored, content), suppress(*_BROKEN_GZIP):
        while not dated and (more := content.read(min(1024, _HEAD_BYTES - len(head)))):
            head += more
            dated = _DATED_LINE.search(head)
    _require_lines(head, file.name)
    first_logged = None
    if dated:
        head = head[: dated.end()]
        first_logged = _time_of(head[head.rfind(b"\n", 0, -1) + 1 :])
    known = dated or len(head) == _HEAD_BYTES
    fingerprint = hashlib.sha256(head).hexdigest()[:32] if known else None
    return Segment(file, content is not stored, head, fingerprint, first_logged)


def _require_lines(head: bytes, name: str) -> None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise SetupError(f"{name} is UTF-16, as PowerShell's `>` writes it.", "Save it as UTF-8.")
    if b"}\r" in head[:-1] and b"\n" not in head:
        raise SetupError(f"The lines of {name} end in CR alone.", "Save it with LF or CRLF.")


def _in_lines(segment: Segment) -> Segment:
    """An export is read whole, and stands for the log that it holds."""
    if not is_export(segment.head):
        return segment
    with suppress(*_BROKEN_GZIP), _opened(segment.file) as (_, content):
        lines = lines_of_export(content, segment.file.name)
        return _identify(LogFile(segment.file.name, len(lines), lambda: io.BytesIO(lines)))
    return segment


def _time_of(raw: bytes) -> datetime | None:
    line = salvage(raw, Line)
    if not (line and line.timestamp) and (times := _WRAPPED_TIME.findall(raw)):
        line = salvage(b'{"timestamp": "%s"}' % times[0], Line)
    return utc(line.timestamp) if line and line.timestamp else None
