"""Redash's API, and its queries and dashboards as lineage."""
