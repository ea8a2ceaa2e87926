"""Meltano's JSON logs, read into pipeline runs."""
