"""JSON in and out, with every digit kept and the Singer SDK's spellings."""

from __future__ import annotations

import datetime
import json
import math
from decimal import Decimal
from json.encoder import encode_basestring_ascii
from typing import Any

import msgspec
from simpleeval import ModuleWrapper

from meltano_lineage_mappers.messages import MessageError

Record = dict[str, Any]

UNREADABLE = (ValueError, ArithmeticError, RecursionError)
"""What decoding raises. Their messages may quote the input."""

_encoder = msgspec.json.Encoder(decimal_format="number")
_decode_strictly = msgspec.json.Decoder(float_hook=Decimal).decode
_LINE_BREAK = ord("\n")
PLAIN = frozenset({str, int, bool, type(None)})


class ExpressionError(Exception):
    """A failure whose message holds no value."""


def decode(text: bytes) -> Any:
    """Also reads what Python's `json` writes and JSON forbids: NaN and lone surrogates."""
    try:
        return _decode_strictly(text)
    except msgspec.DecodeError:
        return json.loads(text.decode("utf-8-sig"), parse_float=Decimal)


def encode(value: Any) -> bytes:
    try:
        try:
            return _encoder.encode(value)
        except UnicodeEncodeError:
            return _escaped(value).encode()
    except ValueError:
        raise MessageError(
            "An integer is too large to write.", "Correct the expression that makes it."
        ) from None


def write_line(lines: bytearray, message: Any) -> None:
    """Add a whole line or nothing. Encoding in place saves growing a buffer for each message."""
    end = len(lines)
    try:
        _encoder.encode_into(message, lines, end)
    except (ValueError, RecursionError):
        del lines[end:]
        lines += encode(message)
    lines.append(_LINE_BREAK)


def as_text(value: Any) -> str:
    """JSON that is itself data, so it is spelt exactly as the SDK does: compact and ASCII."""
    text = encode(value).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    # Escape it as one string, then take back the escapes of its own quotes and backslashes.
    escaped = encode_basestring_ascii(text).encode()[1:-1]  # Bytes are quicker to replace in.
    return escaped.replace(b'\\"', b'"').replace(b"\\\\", b"\\").decode()


def plain(value: Any) -> Any:
    """An expression's result, as a value that encodes the way the SDK would write it."""
    if type(value) in PLAIN:
        return value
    if isinstance(value, Decimal):  # The commonest, and `match` is slower.
        return value if value.is_finite() else None
    match value:
        case float():
            return msgspec.Raw(repr(value)) if math.isfinite(value) else None
        case dict():
            return {_key(key): plain(item) for key, item in value.items()}
        case list():
            return [plain(item) for item in value]
        case tuple():
            return tuple(plain(item) for item in value)
        case bytes():
            return value.decode()
        case datetime.datetime():
            return value.isoformat()
    return str(data(value))


def data(result: Any) -> Any:
    """`name.lower` would write a function's address, and as a filter it would keep every record."""
    if callable(result) or isinstance(result, ModuleWrapper):
        raise ExpressionError("it names a function without calling it")
    return result


def _key(key: Any) -> str:
    return str(key) if isinstance(key, str | Decimal) else json.dumps(key)


def _escaped(value: Any) -> str:
    match value:
        case str():
            return json.dumps(value)
        case dict():
            return "{" + ",".join(f"{json.dumps(k)}:{_escaped(v)}" for k, v in value.items()) + "}"
        case msgspec.Struct():
            fields = zip(
                value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True
            )
            return _escaped({name: item for name, item in fields if item is not msgspec.UNSET})
        case list() | tuple():
            return "[" + ",".join(map(_escaped, value)) + "]"
    return _encoder.encode(value).decode()
