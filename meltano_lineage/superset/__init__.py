"""Superset: its charts as lineage, and dbt kept in step with it."""
