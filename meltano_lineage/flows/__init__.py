"""Each stream's way from source columns to loaded columns."""

from meltano_lineage.flows.model import Endpoint, Flow, Output, Routes
from meltano_lineage.flows.rows import rows_loaded, rows_read
from meltano_lineage.flows.tracing import Tracer

__all__ = ["Endpoint", "Flow", "Output", "Routes", "Tracer", "rows_loaded", "rows_read"]
