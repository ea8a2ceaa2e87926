"""The setup of a run that is only planned, and our own mappers as its hops."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import LineageError
from meltano_lineage.protocol import StreamMapping
from meltano_lineage.sources.pipelines.flows.hops import PredictedHop, TracedStream
from meltano_lineage.store.evidence.pipelines import Setup

if TYPE_CHECKING:
    from meltano_lineage_mappers.plans import Planner


class OwnMapping(Struct):
    """A mapping of mapper-lineage or mapper-rename. Its config may hold secrets."""

    renames: bool
    config: dict[str, Any]


class PlannedSetup(Setup):
    """It is never stored."""

    own: dict[str, OwnMapping] = field(default_factory=dict)
    state_id_suffix: str | None = None
    """The one that it will run with. Its planned job may have a longer one, to be told apart."""


@dataclass(eq=False, kw_only=True)
class PlannedHop(PredictedHop):
    """Asks the mapper's own code what it would log. Where that refuses, the config still tells."""

    own: OwnMapping

    @cached_property
    def _planner(self) -> Planner:
        from meltano_lineage_mappers.lineage import StreamMapPlanner
        from meltano_lineage_mappers.rename import RenamePlanner

        make: Callable[[Mapping[str, Any]], Planner]
        make = RenamePlanner if self.own.renames else StreamMapPlanner
        return make(self.own.config)

    def predict(self, stream: TracedStream) -> list[StreamMapping] | None:
        from meltano_lineage_mappers.messages import StreamSchema

        schema = {"type": "object", "properties": stream.properties or {}}
        try:
            with redirect_stderr(io.StringIO()):  # Its warnings are for a run.
                plan = self._planner.plan(StreamSchema(stream.name, schema, [], []))
        except LineageError as error:
            self.refusals[stream] = Gap(
                f"The {self.title} would stop the run. {error.reason}", error.fix
            )
            return None if self.own.renames else super().predict(stream)
        return [mapping for mapping, _ in plan.routes]
