"""Singer METRIC lines. The `context` tag holds record data and is never decoded."""

from __future__ import annotations

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Struct

MARKER = "METRIC: "
_MAX_REPR_LENGTH = 100_000
_NOT_A_METRIC = (msgspec.DecodeError, ValueError, TypeError, SyntaxError, RecursionError)
# Values that a repr holds and `literal_eval` refuses: `datetime.date(...)`, `<Status.OK: 'ok'>`.
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BYTES = re.compile(f"b(?:{_STRING})")
_OBJECT = re.compile(
    rf"({_STRING})|<[\w.]+: ({_STRING})>|<[^<>]*>|(?<![\w.])[\w.]+\((?:[^()]|\([^()]*\))*\)"
)

# Bounded, so that no sum is NaN or infinite, which JSON could not store.
_Count = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]
_Amount = Annotated[float, msgspec.Meta(ge=-1e18, le=1e18)]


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
    value: _Count | _Amount
    tags: Tags = Tags()


_decode = msgspec.json.Decoder(Metric).decode


def parse_metric(payload: str) -> Metric | None:
    """Read what follows the marker. None if it is no metric."""
    try:
        return _decode(payload)
    except _NOT_A_METRIC:
        return _salvage(payload)


def _salvage(payload: str) -> Metric | None:
    """Read a metric that has text after it, or that was written as Python's bytes or dict."""
    if quoted := _BYTES.match(payload[:_MAX_REPR_LENGTH]):
        with suppress(*_NOT_A_METRIC), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            payload = ast.literal_eval(quoted[0]).decode()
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
    """Through JSON again, which refuses text that could not be stored. Quoted numbers pass."""
    return msgspec.json.decode(msgspec.json.encode(found), type=Metric, strict=False)
