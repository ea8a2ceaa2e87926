"""Singer mappers that log their column lineage.

A mapper is a `plans.Planner`, which turns each SCHEMA into outputs. `pipe` reads the messages,
`streams` runs the records through the outputs, as rows once `layouts` has written a function for
their keys, and `command` makes an executable of each.
"""
