"""What tracing gives. Flows hold no counts or times, so runs of the same shape share them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap, Tag
from meltano_lineage.core.selectable import Selectable

EXTRACTOR: Literal["extractor"] = "extractor"
CountedBy = Literal["extractor"] | tuple[int, str, str] | None
"""The extractor, or a hop with lineage lines: its index, its input stream and its output."""


class Endpoint(NamedTuple):
    """The plugin at one end of a flow, with the settings that say where its dataset is."""

    plugin: str
    variant: str | None
    settings: dict[str, Any]
    any_account: DatasetName | None = None
    """For an API's stream: its name without the account, which the user's globs match too."""


@dataclass(eq=False)
class Output:
    """A table or file that a stream was loaded into."""

    dataset: Dataset
    located: DatasetName
    """Its name before the user's overrides."""
    loader: Endpoint
    counted_as: str | None = None
    """The stream name under which the loader counts these rows and no others."""
    load: int | None = None
    """The index of the run's logged load that counts these rows and no others."""
    counted_by: CountedBy = None
    """Who counted these rows on their way to the loader."""
    stream: str = ""
    """As the loader received it."""
    properties: Collection[str] = ()
    """Those of that stream."""


@dataclass(eq=False)
class Flow:
    stream: str
    """The id that the tap used."""
    logged_as: str
    source: Dataset
    extractor: Endpoint
    outputs: list[Output] = field(default_factory=list)
    is_lost: bool = False
    """It is not known where the stream went."""
    received_as: str | None = None
    """The name under which the first mapper counted all of its rows."""
    unselected: list[str] = field(default_factory=list)
    added_by_tap: list[str] = field(default_factory=list)
    """The stream's columns that its source does not have."""
    dropped: dict[str, str] = field(default_factory=dict)
    """The source columns that a map drops, each with that map."""
    open_labels: list[Tag] = field(default_factory=list)
    """Labels that the source's columns may have, which are not known."""
    selectable: Selectable | None = None
    """None where its keys are not known, or where it has a gap other than its `source_gaps`."""
    source_gaps: list[Gap] = field(default_factory=list)
    """Those of its gaps that leave only the source's name in doubt."""
    follows_catalog: bool = False
    """It is a database's table, of which the tap reads only the columns that its catalog has."""
    learned: list[str] = field(default_factory=list)
    """Where all this is known from."""
    gaps: list[Gap] = field(default_factory=list)
    refusal: Gap | None = None
    """Why a planned run would stop at this stream."""
    located: DatasetName | None = None
    """The source's name before the user's overrides."""
    api: str | None = None
    """For an API's stream: the namespace without the account, before the user's overrides."""


@dataclass(eq=False)
class Routes:
    """All the flows of a run."""

    flows: list[Flow]
    mappings: list[str]
    """Those that surely ran."""
    gaps: list[Gap]
    """Those of the run as a whole."""

    def all_gaps(self) -> list[Gap]:
        return list(dict.fromkeys([*self.gaps, *(gap for f in self.flows for gap in f.gaps)]))

    def declared_names(self) -> dict[str, set[str]]:
        """For each stream that the loader received: its properties, and those withheld from it."""
        return {
            output.stream: {*output.properties, *flow.unselected, *flow.dropped}
            for flow in self.flows
            for output in flow.outputs
        }
