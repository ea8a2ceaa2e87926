"""Extract-load runs: from the log and the connectors' rules to column lineage."""
