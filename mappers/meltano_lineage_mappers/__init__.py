"""Singer mappers that log their column lineage."""
