"""Meltano's lines as platforms keep them: behind a prefix, or in a member of a JSON object."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from meltano_lineage.logs.lines import UNDECODABLE

_SPLIT_BYTES = 2**14
"""Where Docker splits a line."""
_MAX_DEPTH = 3
_CRI = re.compile(rb"\d{4}-\S+ (stdout|stderr) ([PF])\S* ")
# Compose, perhaps in colour; `kubectl logs --prefix`; `aws logs tail`; Airflow.
_KNOWN_PREFIX = re.compile(
    rb"(?:\x1b\[[\d;]*m)*(\w[\w.-]*) *\|(?:\x1b\[0m)? |\[(pod/\S+)\] |\d{4}-\S+ ([\w-]+/\S+) "
    rb"|\[\d{4}-[^]]+\] \{\S+\} [A-Z]+ - "
)
_DOCKER_TIME = re.compile(rb"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{9}Z ")
_WHOLE_FLOAT = re.compile(rb"\.0\s*[,}\]]")
_TASK_LABELS = ("run.googleapis.com/execution_name", "run.googleapis.com/task_index", "instanceId")


class Wrapped(NamedTuple):
    text: bytes
    container: str = ""
    """Empty where the wrapping names none."""
    stream: str = ""
    may_continue: bool = False
    """The platform may have split the line here."""


class _Resource(Struct, gc=False):
    labels: dict[str, str] = {}


class _Pod(Struct, gc=False):
    namespace_name: str = ""
    pod_name: str = ""
    container_name: str = ""


class _Envelope(Struct, rename="camel", gc=False):
    """The members that Docker, the clouds, Fluent Bit and Airflow 3 put around a line."""

    log: str | None = None
    message: str | None = None
    text_payload: str | None = None
    json_payload: Raw = Raw()
    stream: str = ""
    timestamp: Any = None
    log_stream_name: str = ""
    log_stream: str = ""
    container_id: str = msgspec.field(default="", name="container_id")
    kubernetes: _Pod | None = None
    resource: _Resource | None = None
    labels: dict[str, Any] = {}
    # Meltano's own lines have one of these. Under `google-cloud-logging` they have a `message` too.
    event: Any = None
    severity: Raw = Raw()
    logger: Any = None
    stdio: Raw = Raw()

    @property
    def is_of_another_logger(self) -> bool:
        """Airflow 3 logs as Meltano does, but names its logger; `event` is what a task printed."""
        is_named = isinstance(self.logger, str) and not self.logger.startswith("meltano")
        return is_named and isinstance(self.event, str) and not self.stdio

    @property
    def container(self) -> str:
        names = [self.log_stream_name, self.log_stream, self.container_id]
        if self.kubernetes:
            names += msgspec.structs.astuple(self.kubernetes)
        if self.resource:
            names += (value for _, value in sorted(self.resource.labels.items()))
            names += (str(self.labels.get(label, "")) for label in _TASK_LABELS)
        return "/".join(filter(None, names))


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode


def unwrap(raw: bytes) -> Wrapped | None:
    """What a platform's line holds. None if it is not one.

    >>> unwrap(b'load-1  | {"event": "Run completed"}')[:2]
    (b'{"event": "Run completed"}', 'load-1')
    """
    return _from_envelope(raw) if raw.startswith(b"{") else _after_prefix(raw)


def innermost(wrapped: Wrapped) -> Wrapped:
    """A whole line without its further wrappings, such as Airflow's inside Docker's."""
    for _ in range(_MAX_DEPTH):
        if not (inner := unwrap(wrapped.text)):
            break
        wrapped = Wrapped(inner.text, "/".join(filter(None, (wrapped.container, inner.container))))
    return wrapped


def holds_json_object(raw: bytes) -> bool:
    """Whether a platform's line is complete, as far as its content shows."""
    wrapped = unwrap(raw)
    return wrapped is not None and is_json_object(wrapped.text)


def is_json_object(text: bytes | bytearray) -> bool:
    try:
        return text[-8:].rstrip().endswith(b"}") and _decode_members(text) is not None
    except UNDECODABLE:
        return False


def _after_prefix(raw: bytes) -> Wrapped | None:
    if cri := _CRI.match(raw):
        text = raw[cri.end() :].removesuffix(b"\n")
        return Wrapped(text, stream=cri[1].decode(), may_continue=cri[2] == b"P")
    known = _KNOWN_PREFIX.match(raw)
    start = raw.find(b'{"')
    if start < 0:
        return Wrapped(b"") if known else None
    text = raw[start:]
    if len(text) > _SPLIT_BYTES and _DOCKER_TIME.search(raw, 0, start):
        text = _without_repeated_times(text)
    if known:
        return Wrapped(text, b"".join(filter(None, known.groups())).decode(errors="replace"))
    # A text log has JSON in it too, such as a metric's.
    is_logged = b'"timestamp"' in text and raw[start - 1 : start].isspace()
    return Wrapped(text) if is_logged and raw[:start].strip() and is_json_object(text) else None


def _without_repeated_times(text: bytes) -> bytes:
    """`docker logs --timestamps` puts the time before each piece of a line that it had split."""
    pieces, start = [], 0
    while time := _DOCKER_TIME.match(text, start + _SPLIT_BYTES):
        pieces.append(text[start : time.start()])
        start = time.end()
    return b"".join([*pieces, text[start:]])


def _from_envelope(raw: bytes) -> Wrapped | None:
    try:
        envelope = _decode_envelope(raw)
        if envelope.json_payload:
            return Wrapped(_restored_payload(envelope), envelope.container)
    except UNDECODABLE:
        return None
    if envelope.is_of_another_logger:
        return Wrapped(envelope.event.encode())
    held = (
        envelope.log or envelope.text_payload or (None if envelope.severity else envelope.message)
    )
    if held is None or envelope.event is not None:
        return None
    text = held.encode()
    is_cut = len(text) >= _SPLIT_BYTES and not text.endswith(b"\n")
    return Wrapped(text, envelope.container, envelope.stream, is_cut)


def _restored_payload(envelope: _Envelope) -> bytes:
    """Cloud Logging moves a line's severity out of it, and may move its time."""
    members = _decode_members(_with_integers(bytes(envelope.json_payload)))
    moved = {"timestamp": envelope.timestamp}
    # Docker's driver `gcplogs` puts a whole line in `message`, so that payload stays an envelope.
    if "message" in members and ("stdio" in members or bytes(members["message"])[:2] != b'"{'):
        moved["severity"] = envelope.severity or "DEFAULT"
    return msgspec.json.encode(moved | members)


def _with_integers(payload: bytes) -> bytes:
    """Cloud Logging keeps every number as a float, so a client may print a port as 5432.0."""
    if not _WHOLE_FLOAT.search(payload):
        return payload
    decoder = msgspec.json.Decoder(float_hook=lambda text: Raw(text.removesuffix(".0")))
    return msgspec.json.encode(decoder.decode(payload))
