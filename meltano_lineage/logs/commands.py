"""A command that Meltano started, and what the recorder and dbt's own lines say about it."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct, field

from meltano_lineage.logs.lines import UNDECODABLE, Line, utc
from meltano_lineage.recorder.dbt_records import DbtRecord
from meltano_lineage.store.evidence.runs import LogPosition, Result

Kind = Literal["model", "seed", "snapshot", "test"]
Status = Literal["started", "success", "warn", "fail", "error"]

MAX_NODES = 100_000
_MAX_LINE = 2000
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_STAMPED = re.compile(r"\d\d:\d\d:\d\d(?:\.\d+ \[\w+ *\] \[[^\]]*\]:)? +(.*)")
_EXTENSION = re.compile(r"Extension executing `dbt(?: ([a-z][a-z-]{1,20})`)?")
_FIRST_LINE = "Running with dbt="
_TARGET = re.compile(r"Concurrency: \d+ threads \(target='([^']{1,200})'\)")
_PROGRESS = re.compile(r"(\d+) of \d+ (.+?) \.* \[([^\[\]]*?)(?: in (\d{1,7}\.\d\d)s)?\]")
_SUBJECTS: list[tuple[Kind, re.Pattern[str]]] = [
    ("model", re.compile(r"(START|OK|ERROR|PARTIALLY)(?: creat\w+)? \w+ \w+ model (.+)")),
    ("seed", re.compile(r"(START|OK|ERROR)(?: load\w+)? seed file (.+)")),
    ("snapshot", re.compile(r"(START|OK|ERROR) snapshot\w* (.+)")),
    ("test", re.compile(r"(PASS|WARN|FAIL|ERROR)(?: \d+)? (\S+)")),
]
_SKIPPED = re.compile(r"SKIP relation (.+?)(?: due to ephemeral model .*)?$")
_STATUSES: dict[str, Status] = {
    "START": "started",
    "OK": "success",
    "PASS": "success",
    "WARN": "warn",
    "FAIL": "fail",
}
# BigQuery rounds from a thousand rows on, and Snowflake's SUCCESS counts its own answer.
_ROWS = re.compile(
    r"(?:SELECT|INSERT(?: 0)?|MERGE|CREATE) (\d{1,18})|[A-Z ]+ \((\d{1,3})(?:\.0)? rows, .*"
)


class LoggedNode(Struct, omit_defaults=True):
    kind: Kind
    name: str
    """`[database.]schema.alias`, or a test's name as `hidden` gives it."""
    status: Status
    started: datetime
    ended: datetime
    rows: int | None = None
    id: str | None = None
    """dbt's unique id, which only its JSON log has. A test's is `hidden` too."""


class CommandRun(Struct, omit_defaults=True, kw_only=True):
    id: str
    plugin: str
    started: datetime
    ended: datetime
    """While the block is open, when it last logged."""
    result: Result = "RUNNING"
    position: LogPosition
    environment: str | None = None
    meltano_run_id: str | None = None
    continues_run: bool = field(default=False, name="is_sequel")
    """It has no run id, and followed another block with no Meltano starting in between."""
    is_dbt: bool = False
    verb: str | None = None
    target: str | None = None
    """The output of dbt's profile."""
    invocation_id: str | None = None
    invocations: int = 0
    nodes: dict[str, LoggedNode] = field(default_factory=dict)
    """By the number of the invocation and of the node in it."""
    skipped: list[str] = field(default_factory=list)
    """Tables, named as nodes are."""
    record: DbtRecord | None = None
    is_copied: bool = False
    """The recorder has copied its artifacts."""

    @property
    def seems_dbt(self) -> bool:
        """`dbt --quiet` logs no first line."""
        return self.is_dbt or self.plugin.startswith("dbt")


class _Info(Struct):
    msg: str
    invocation_id: str


class _NodeInfo(Struct):
    unique_id: str | None = None


class _Data(Struct):
    node_info: _NodeInfo = field(default_factory=_NodeInfo)


class _JsonLine(Struct):
    info: _Info
    data: _Data


def hidden(test: str) -> str:
    """A generic test's name and id repeat its arguments, and an open command is stored."""
    return hashlib.sha256(test.encode(errors="replace")).hexdigest()[:16]


def is_opening(text: str) -> bool:
    return _FIRST_LINE in text or bool(_EXTENSION.search(text))


class CommandReader:
    __slots__ = ("command",)

    def __init__(self, command: CommandRun) -> None:
        self.command = command

    def read(self, lines: list[Line], _file: str = "", _start: int = 0) -> int:
        command = self.command
        for line in lines:
            if line.timestamp:
                command.ended = max(command.ended, utc(line.timestamp))
            if line.event.startswith("{"):
                self._read_json(line.event)
            elif len(line.event) < _MAX_LINE:
                self._read_text(_COLOUR.sub("", line.event).strip())
        return 0

    def _read_json(self, text: str) -> None:
        if '"invocation_id"' in text:
            with suppress(*UNDECODABLE):
                line = msgspec.json.decode(text, type=_JsonLine)
                self.command.invocation_id = line.info.invocation_id
                message = _COLOUR.sub("", line.info.msg[:_MAX_LINE]).strip()
                self._read_message(message, line.data.node_info.unique_id)

    def _read_text(self, text: str) -> None:
        if found := _EXTENSION.search(text):
            self.command.is_dbt, self.command.verb = True, found[1]
        elif found := _STAMPED.match(text):
            self._read_message(found[1])

    def _read_message(self, message: str, unique_id: str | None = None) -> None:
        command = self.command
        if message.startswith(_FIRST_LINE):
            command.is_dbt = True
            command.invocations += 1
        elif found := _TARGET.match(message):
            command.target = found[1]
        elif message == "Building catalog":
            command.verb = "docs"
        elif (found := _PROGRESS.fullmatch(message)) and len(command.nodes) < MAX_NODES:
            self._read_progress(found, unique_id)

    def _read_progress(self, progress: re.Match[str], unique_id: str | None) -> None:
        command = self.command
        number, subject, response, seconds = progress.groups()
        if (skipped := _SKIPPED.match(subject)) and len(command.skipped) < MAX_NODES:
            command.skipped.append(skipped[1])
        for kind, pattern in _SUBJECTS:
            if found := pattern.fullmatch(subject):
                rows = _ROWS.fullmatch(response)
                command.is_dbt = True
                command.nodes[f"{command.invocations}.{number}"] = LoggedNode(
                    kind,
                    hidden(found[2]) if kind == "test" else found[2],
                    _STATUSES.get(found[1], "error"),
                    max(command.ended - timedelta(seconds=float(seconds or 0)), command.started),
                    command.ended,
                    int(rows[1] or rows[2]) if rows else None,
                    hidden(unique_id) if unique_id and kind == "test" else unique_id,
                )
                return
