"""Singer METRIC lines. The `context` tag holds record data and is never decoded."""

from __future__ import annotations

import ast
import json
import re
import warnings
from contextlib import suppress

import msgspec
from msgspec import Struct

MARKER = "METRIC: "
_MAX_REPR_LENGTH = 100_000
_NOT_A_METRIC = (msgspec.DecodeError, ValueError, TypeError, SyntaxError, RecursionError)
# Values that a repr holds and `literal_eval` refuses: `datetime.date(...)`, `<Status.OK: 'ok'>`.
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_OBJECT = re.compile(
    rf"({_STRING})|<[\w.]+: ({_STRING})>|<[^<>]*>|(?<![\w.])[\w.]+\((?:[^()]|\([^()]*\))*\)"
)


class Tags(Struct, frozen=True, gc=False):
    stream: str | None = None
    pid: int | str | None = None
    status: str | int | None = None
    endpoint: str | None = None
    table: str | None = None
    schema: str | None = None
    database: str | None = None


class Metric(Struct, gc=False):
    metric: str
    value: int | float
    tags: Tags = Tags()


decode_metric = msgspec.json.Decoder(Metric).decode


def salvage_metric(payload: str) -> Metric | None:
    """Read a metric that has text after it, or that an early SDK wrote as a Python dict."""
    with suppress(*_NOT_A_METRIC):
        return _checked(json.JSONDecoder().raw_decode(payload)[0])
    if len(payload) > _MAX_REPR_LENGTH:
        return None
    literal = _OBJECT.sub(lambda found: found[1] or found[2] or "None", payload)
    with suppress(MemoryError, *_NOT_A_METRIC), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _checked(ast.literal_eval(literal[: literal.rfind("}") + 1]))
    return None


def _checked(found: object) -> Metric:
    """Through JSON again, which refuses a NaN value and text that could not be stored."""
    return decode_metric(msgspec.json.encode(found))
