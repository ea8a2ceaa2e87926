"""Superset's API, and its dashboards and charts as lineage."""
