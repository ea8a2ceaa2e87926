# Loaders without a recorded load. Each loads the stream `public-Order Items`, whose properties
# are camelCase, `1st place` and Address.zip-code. `columns` are those made from them, in order.
- rule: target-snowflake--transferwise
  config: {account: xy12345, database: Raw}
  dataset: [snowflake://xy12345.us-west-1.aws, RAW.TAP_SHOP.ORDER ITEMS]
  columns: [CAMELCASE, 1ST PLACE, ADDRESS]
- rule: target-snowflake--meltanolabs
  config: {account: org-acct.snowflakecomputing.com, database: Raw, schema: landing}
  dataset: [snowflake://org-acct, RAW.PUBLIC.ORDER_ITEMS]
  columns: [CAMELCASE, 1ST PLACE, ADDRESS]
  adds: 7
- rule: target-snowflake--meltanolabs
  config:
    account: xy12345.eu-west-1
    database: raw
    default_target_schema: landing
    use_raw_stream_names: true
    normalise_casing: true
    add_record_metadata: false
  dataset: [snowflake://xy12345.eu-west-1.aws, RAW.LANDING.PUBLIC_ORDER_ITEMS]
  columns: [CAMEL_CASE, 1STPLACE, ADDRESS]
- rule: target-snowflake--meltanolabs
  config: {account: org-acct, database: raw, quoted_identifiers_ignore_case: false}
  dataset: [snowflake://org-acct, RAW.PUBLIC.ORDER_ITEMS]
  columns: [camelCase, 1st place, Address]
  adds: 7
- rule: target-redshift--transferwise
  config: {host: cluster.example.com, dbname: dw, data_flattening_max_level: 1, hard_delete: true}
  dataset: ["redshift://cluster.example.com:5439", dw.tap_shop.order items]
  columns: [camelcase, 1st place, address__zip-code]
  adds: 3
- rule: target-redshift--ticketswap
  config: {host: cluster.example.com, port: 5440, dbname: dw}
  dataset: ["redshift://cluster.example.com:5440", dw.tap_shop.order_items]
  columns: [camelcase, bst_place, address]
- rule: target-bigquery--z3z1ma
  config: {project: acme, dataset: raw}
  dataset: [bigquery, acme.raw.public_order_items]
  columns: [data]
  adds: 6
- rule: target-bigquery--z3z1ma
  config:
    project: acme
    dataset: raw
    denormalized: true
    column_name_transforms: {snake_case: true, add_underscore_when_invalid: true}
  dataset: [bigquery, acme.raw.public_order_items]
  columns: [camel_case, _1st place, address]
  adds: 7
- rule: target-bigquery--adswerve
  config: {project_id: acme, table_prefix: el_, add_metadata_columns: true}
  dataset: [bigquery, acme.tap_shop.el_public-Order Items]
  columns: [camelCase, _1st place, Address]
  adds: 2
- rule: target-bigquery--transferwise
  config: {project_id: acme, default_target_schema: raw, data_flattening_max_level: 1}
  dataset: [bigquery, acme.raw.order_items]
  columns: [camelcase, 1st_place, address__zip_code]
- rule: target-bigquery--jmriego
  config: {project_id: acme, schema_mapping: {public: {target_schema: shop}}, add_metadata_columns: true}
  dataset: [bigquery, acme.shop.order_items]
  columns: [camelcase, 1st_place, address]
  adds: 4
- rule: target-mssql--storebrand
  config: {sqlalchemy_url: "mssql+pymssql://sa:CANARY@db/dw", host: ignored}
  dataset: ["mssql://db:1433", dw.dbo.order _items]
  columns: [camel_case, bst place, address]
- rule: target-mysql--thkwag
  config: {host: db, database: dw}
  dataset: ["mysql://db:3306", public.order__items]
  columns: [camel_case, bst_place, address]
- rule: target-clickhouse--shaped-ai
  config: {host: db, database: dw}
  dataset: ["clickhouse://db:8123", dw.order_items]
  columns: [camelcase, bst_place, address]
- rule: target-s3-csv--transferwise
  config: {s3_bucket: lake, s3_key_prefix: el_, naming_convention: "raw/{date}/{stream}-{timestamp}.csv"}
  dataset: [s3://lake, raw/el_public-Order Items.csv]
  columns: [camelCase, 1st place, Address__zip-code]
- rule: target-gcs--datateer
  config: {bucket_name: lake}
  dataset: [gs://lake, meltano/tap_shop/public-Order Items]
  columns: [camelCase, 1st place, Address]
- rule: target-gcs--datateer
  config: {bucket_name: lake, key_prefix: raw, key_naming_convention: "{stream}_{timestamp}.jsonl", add_record_metadata: true}
  dataset: [gs://lake, raw/public-Order Items.jsonl]
  columns: [camelCase, 1st place, Address]
  adds: 6
- rule: target-mssql--meltanolabs
  config: {host: db, database: dw, table_prefix: el_}
  dataset: ["mssql://db:1433", dw.el_public.order _items]
  columns: [camel_case, bst place, address]
- rule: target-duckdb--jwills
  config: {path: "md:?motherduck_token=CANARY"}
  dataset: ["duckdb://md:", my_db.tap_shop.order items]
  columns: [camelcase, 1st place, address]
