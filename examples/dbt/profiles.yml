shop:
  target: meltano
  outputs:
    meltano:
      type: duckdb
      path: "{{ env_var('DBT_DUCKDB_PATH') }}"
      schema: analytics
