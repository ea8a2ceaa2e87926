"""dbt commands, from their artifacts and the log. dbt itself is never run."""
