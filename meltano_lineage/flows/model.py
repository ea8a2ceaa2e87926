"""Flows hold no counts or times, so that runs of the same shape share them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from meltano_lineage.datasets import Dataset, Gap


class Endpoint(NamedTuple):
    """The plugin at one end of a flow, with the settings that say where its dataset is."""

    plugin: str
    variant: str | None
    settings: dict[str, Any]


@dataclass(eq=False)
class Output:
    """A table or file that a stream was loaded into."""

    dataset: Dataset
    loader: Endpoint
    counted_as: str | None = None
    """The stream name under which the loader counts these rows and no others."""
    load: int | None = None
    """The index of the run's logged load that counts these rows and no others."""
    gets_every_row: bool = False


@dataclass(eq=False)
class Flow:
    stream: str
    """The id that the tap used."""
    logged_as: str
    source: Dataset
    extractor: Endpoint
    outputs: list[Output] = field(default_factory=list)
    unselected: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


@dataclass(eq=False)
class Routes:
    """All the flows of a run."""

    flows: list[Flow]
    gaps: list[Gap]
    """Those of the run as a whole."""

    def all_gaps(self) -> list[Gap]:
        return list(dict.fromkeys([*self.gaps, *(gap for f in self.flows for gap in f.gaps)]))
