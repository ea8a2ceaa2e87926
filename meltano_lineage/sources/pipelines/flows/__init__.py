"""Each stream's way from source columns to loaded columns."""

from meltano_lineage.sources.pipelines.flows.model import Endpoint, Flow, Output, Routes
from meltano_lineage.sources.pipelines.flows.rows import rows_loaded, rows_read
from meltano_lineage.sources.pipelines.flows.tracing import Tracer

__all__ = ["Endpoint", "Flow", "Output", "Routes", "Tracer", "rows_loaded", "rows_read"]
