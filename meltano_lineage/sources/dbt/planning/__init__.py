"""What dbt would build next, without dbt."""
