"""The graph and its run history as one web page that needs no server and no network."""

from meltano_lineage.report.document import render

__all__ = ["render"]
