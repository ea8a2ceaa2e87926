"""Running a mapper's pipe in this process."""

import io
import json
from contextlib import redirect_stderr
from decimal import Decimal
from typing import NamedTuple

from meltano_lineage_mappers.lineage import StreamMapPlanner
from meltano_lineage_mappers.pipe import Pipe

from meltano_lineage import protocol


class Mapped(NamedTuple):
    output: bytes
    log: str

    def messages(self, kind):
        return of_type(kind, self.output.splitlines())

    def records(self):
        return [message["record"] for message in self.messages("RECORD")]

    def lineage(self, kind):
        lines = (line.partition(protocol.MARKER)[2] for line in self.log.splitlines())
        return [line for line in map(protocol.parse, lines) if isinstance(line, kind)]


def of_type(kind, lines):
    messages = (json.loads(line, parse_float=Decimal) for line in lines)
    return [message for message in messages if message["type"] == kind]


def schema(columns, stream="users", keys=(), **fields):
    typed = {n: {"type": t} if isinstance(t, str) else t for n, t in columns.items()}
    described = {"type": "object", "properties": typed}
    return {
        "type": "SCHEMA",
        "stream": stream,
        "schema": described,
        "key_properties": keys,
    } | fields


def record(values, stream="users", **fields):
    return {"type": "RECORD", "stream": stream, "record": values} | fields


def version(stream="users", number=1):
    return {"type": "ACTIVATE_VERSION", "stream": stream, "version": number}


def run(config, *messages, planner=StreamMapPlanner):
    """Each message is a dict, or the bytes of a line."""
    lines = (m if isinstance(m, bytes) else json.dumps(m).encode() for m in messages)
    output = io.BytesIO()
    with redirect_stderr(io.StringIO()) as log:
        Pipe(planner(config)).run(io.BytesIO(b"\n".join(lines)), output)
    return Mapped(output.getvalue(), log.getvalue())
