"""Superset and dbt, kept in step: exposures one way, descriptions the other."""
