"""What a mapper decides once for each SCHEMA, so that little is left to do for each record."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from meltano_lineage.protocol import StreamMapping
from meltano_lineage_mappers.flattening import Flattener
from meltano_lineage_mappers.messages import MessageError, StreamSchema
from meltano_lineage_mappers.values import Record

Evaluate = Callable[[Record], Any]


class UndeclaredColumn(str):
    """The source of a copy that no schema confirms. It may be a typo, so it erases nothing."""


@dataclass(frozen=True)
class OutputStream:
    """One stream that is written from an input stream. The steps run in the order of the fields."""

    schema: StreamSchema
    keep: Evaluate | None = None
    copy: Callable[[Record], Record] = dict.copy
    """A new record of the keys that pass. It may look at the keys, but not at their values."""
    writes: dict[str, str | Evaluate] = field(default_factory=dict)
    """Columns to set: from the input column of that name, or by an expression."""
    drops_empty: bool = False
    flattener: Flattener | None = None

    reads: frozenset[str] | None = frozenset()
    """The columns that `keep` and `writes` evaluate. None if they need the whole record."""
    passes_batches: bool = False
    """Records that fit the input's schema come out as they went in."""
    states_keys: bool = False
    """The config names its keys, so they hold for the rows of streams that it merges with too."""

    @property
    def reshapes(self) -> bool:
        return self.copy is not dict.copy or bool(self.writes) or self.flattener is not None

    def apply(self, record: Record) -> Record | None:
        if self.keep and not self.keep(record):
            return None
        mapped = self.copy(record)
        for name, source in self.writes.items():
            if not isinstance(source, str):
                mapped[name] = source(record)
            elif source in record:
                mapped[name] = record[source]
            elif isinstance(source, UndeclaredColumn) and name in record:
                raise MessageError(
                    f"Column `{name}` of stream `{self.schema.stream}` would be erased: it is a "
                    "copy of a name that is in neither the schema nor the record.",
                    "Check its spelling. Text needs quotes of its own.",
                )
            else:
                mapped.pop(name, None)
        if self.drops_empty and not mapped:
            return None
        return self.flattener.flatten(mapped) if self.flattener else mapped


@dataclass(frozen=True)
class StreamPlan:
    routes: list[tuple[StreamMapping, OutputStream | None]]
    """The lineage and output of each route. A removed stream's own route has no output."""
    reusable: bool = True
    """It still holds when the same SCHEMA is sent again."""


class Planner(Protocol):
    def plan(self, source: StreamSchema) -> StreamPlan: ...

    def output_names(self, stream: str) -> list[str]:
        """Where a stream goes. Its SCHEMA may be yet to come."""

    def senders(self, output: str) -> list[str]:
        """The streams and globs that the config sends to this name, in this run or not."""

    def unmatched(self, streams: list[str]) -> list[str]:
        """The keys of the config that name none of these streams."""
