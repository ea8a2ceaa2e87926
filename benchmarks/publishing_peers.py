"""The processes that the publishing benchmark starts: `serve`, `emit` and `deliver`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any

from openlineage.client import OpenLineageClient, event_v2
from openlineage.client.facet_v2 import column_lineage_dataset as lineage
from openlineage.client.facet_v2 import schema_dataset as schema
from openlineage.client.transport.http import HttpConfig, HttpTransport

from benchmarks.harness import timed
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.publish import open_destinations, publish
from meltano_lineage.publish.transports import as_client_event


class _Accepting(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        length = 0
        for line in self.rfile:
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
            elif line == b"\r\n":
                self.rfile.read(length)
                self.wfile.write(b"HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n")


def serve() -> None:
    with ThreadingTCPServer(("127.0.0.1", 0), _Accepting) as server:
        print(f"http://127.0.0.1:{server.server_address[1]}", flush=True)
        server.serve_forever()


def emit(path: str, url: str) -> None:
    """The client's time leaves out building the events; ours includes it, and the bookkeeping."""
    with Path(path).open("rb") as lines:
        events = [_with_facet_classes(json.loads(line)) for line in lines]
    client = OpenLineageClient(transport=HttpTransport(HttpConfig(url)))

    def emit_all() -> None:
        for event in events:
            client.emit(event)

    timed(emit_all)


def deliver(root: str, url: str) -> None:
    with (
        History(Project.find(Path(root))) as history,
        open_destinations(history.settings, {}, Path(root), url) as [destination],
    ):

        def deliver_all() -> None:
            receipt = publish(history, destination, history.select(), replay=True)
            if receipt.error or not receipt.events:
                sys.exit(str(receipt))

        timed(deliver_all)


def _with_facet_classes(event: dict[str, Any]) -> event_v2.RunEvent:
    """The client's classes for the event and the facets that grow. Small ones stay dictionaries."""
    for dataset in (*event["inputs"], *event["outputs"]):
        facets = dataset["facets"]
        fields = [schema.SchemaDatasetFacetFields(**field) for field in facets["schema"]["fields"]]
        facets["schema"] = schema.SchemaDatasetFacet(fields)
        if "columnLineage" in facets:
            columns = facets["columnLineage"]["fields"].items()
            facets["columnLineage"] = lineage.ColumnLineageDatasetFacet(
                {name: _column(**column) for name, column in columns}
            )
    return as_client_event(event)


def _column(**column: Any) -> lineage.Fields:
    for source in column["inputFields"]:
        source["transformations"] = [lineage.Transformation(**t) for t in source["transformations"]]
    column["inputFields"] = [lineage.InputField(**source) for source in column["inputFields"]]
    return lineage.Fields(**column)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
