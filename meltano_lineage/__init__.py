"""Column-level lineage for Meltano, as OpenLineage events."""

__version__ = "0.1.0"
