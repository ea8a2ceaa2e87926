"""Where a stream lives, and what a loader calls it and its columns.

`capture` reduces a plugin to evidence that is safe to keep; `source` and `destination` name
datasets from that evidence alone. To teach them a connector, add an entry to `extractors`,
`table_loaders` or `file_loaders`, and a fixture under `tests/connectors`.
"""

from meltano_lineage.sources.pipelines.connectors.capturing import capture, unknown
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn
from meltano_lineage.sources.pipelines.connectors.loads import Loads
from meltano_lineage.sources.pipelines.connectors.registry import runs_on_sdk
from meltano_lineage.sources.pipelines.connectors.stream_sources import StreamSource, source
from meltano_lineage.sources.pipelines.connectors.stream_targets import (
    LoadedTable,
    StreamTarget,
    destination,
)

__all__ = [
    "LoadedColumn",
    "LoadedTable",
    "Loads",
    "StreamSource",
    "StreamTarget",
    "capture",
    "destination",
    "runs_on_sdk",
    "source",
    "unknown",
]
