"""Where a stream lives, and what a loader calls it and its columns.

`capture` reduces a plugin to evidence that is safe to keep; `source` and `destination` name
datasets from that evidence alone. To teach them a connector, add an entry to `extractors`,
`table_loaders` or `file_loaders`, and a fixture under `tests/connectors`.
"""

from meltano_lineage.connectors.capturing import capture, unknown
from meltano_lineage.connectors.config import Connector
from meltano_lineage.connectors.destinations import Destination, LoadedTable, destination
from meltano_lineage.connectors.layouts import LoadedColumn
from meltano_lineage.connectors.loads import Loads
from meltano_lineage.connectors.registry import rule_names, runs_on_sdk
from meltano_lineage.connectors.sources import Source, source

__all__ = [
    "Connector",
    "Destination",
    "LoadedColumn",
    "LoadedTable",
    "Loads",
    "Source",
    "capture",
    "destination",
    "rule_names",
    "runs_on_sdk",
    "source",
    "unknown",
]
