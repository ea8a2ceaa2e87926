"""A stream's SCHEMA as a mapper holds it, and its errors and warnings about its input."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.errors import LineageError
from meltano_lineage.singer.schemas import outline, properties


class MessageError(LineageError):
    """A line of the input cannot be mapped."""


@dataclass(frozen=True)
class StreamSchema:
    """The content of a SCHEMA message."""

    stream: str
    schema: JsonSchema
    key_properties: list[str] | None
    bookmark_properties: list[str]

    def outlined_columns(self) -> dict[str, JsonSchema]:
        return properties(outline(self.schema))


def warn(message: str) -> None:
    print(f"WARNING: {message}", file=sys.stderr, flush=True)
