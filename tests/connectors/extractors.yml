# `catalog` is what discovery says of the stream. PROJECT stands for the project's folder.
- rule: tap-postgres--meltanolabs
  config: {sqlalchemy_url: "postgresql://me:CANARY@db:6432/shop?sslmode=require"}
  stream: my-schema-order-items
  catalog: {schema_name: my-schema, table_name: order-items}
  dataset: ["postgres://db:6432", shop.my-schema.order-items]
- rule: tap-postgres--transferwise
  config: {host: db, dbname: shop}
  stream: public-orders
  dataset: ["postgres://db:5432", shop.public.orders]
- rule: tap-mysql--transferwise
  config: {host: db}
  stream: shop-order-items
  catalog: {database_name: shop, table_name: order-items}
  dataset: ["mysql://db:3306", shop.order-items]
- rule: tap-mysql--meltanolabs
  config: {host: db, port: 3307, database: other}
  stream: shop-orders
  dataset: ["mysql://db:3307", shop.orders]
- rule: tap-mysql--meltanolabs
  config: {host: db, database: wh}
  stream: my-shop-Order-Items
  catalog: {schema_name: my-shop, table_name: Order-Items}
  dataset: ["mysql://db:3306", my-shop.Order-Items]
- rule: tap-mssql--wintersrd
  config: {host: db, database: shop}
  stream: dbo-order-items
  catalog: {database_name: dbo, table_name: order-items}
  dataset: ["mssql://db:1433", shop.dbo.order-items]
- rule: tap-oracle--transferwise
  config: {host: db, sid: ORCL}
  stream: SHOP-ORDERS
  dataset: ["oracle://db:1521", ORCL.SHOP.ORDERS]
- rule: tap-snowflake--transferwise
  config: {account: org-acct, dbname: other}
  stream: SHOP-PUBLIC-ORDERS
  dataset: [snowflake://org-acct, SHOP.PUBLIC.ORDERS]
- rule: tap-snowflake--meltanolabs
  config: {account: org-acct, database: shop}
  stream: public-Orders
  dataset: [snowflake://org-acct, SHOP.PUBLIC.Orders]
- rule: tap-mongodb--transferwise
  config: {host: "a:27018,b:27018", database: shop}
  stream: shop-orders
  catalog: {stream: orders, database_name: shop, table_name: orders}
  dataset: ["mongodb://a:27018", shop.orders]
  message_stream: orders
- rule: tap-mongodb--transferwise
  config: {host: cluster, srv: "true", include_schemas_in_destination_stream_name: "true"}
  stream: shop-orders
  dataset: [mongodb://cluster, shop.orders]
- rule: tap-mongodb--z3z1ma
  config: {mongo: {host: "mongodb://me:CANARY@db/", password: CANARY}}
  stream: shop_orders
  catalog: {database_name: shop, table_name: orders}
  dataset: ["mongodb://db:27017", shop.orders]
- rule: tap-bigquery--anelendata
  config: {streams: [{name: orders, table: "`acme.shop.orders`", filters: ["a = 'CANARY'"]}]}
  stream: orders
  dataset: [bigquery, acme.shop.orders]
- rule: tap-kafka--transferwise
  config: {bootstrap_servers: "a:9093, b:9093", topic: orders}
  stream: orders
  dataset: ["kafka://a:9093", orders]
- rule: tap-csv--meltanolabs
  config: {files: [{entity: other, path: other.csv}, {entity: orders, path: ./data/orders.csv}]}
  stream: orders
  dataset: [file, PROJECT/data/orders.csv]
- rule: tap-jsonl--pypi
  config: {path: data/orders/*.jsonl, stream_name: orders}
  stream: orders
  dataset: [file, PROJECT/data/orders/*.jsonl]
- rule: tap-spreadsheets-anywhere--ets
  config: {tables: [{name: orders, path: "sftp://me:CANARY@files/in", search_prefix: daily}]}
  stream: orders
  dataset: [file://files, /in/daily/orders]
- rule: tap-spreadsheets-anywhere--ets
  config: {tables: [{name: orders, path: file:///data}]}
  stream: orders
  dataset: [file, /data/orders]
- rule: tap-s3-csv--transferwise
  config: {bucket: lake, tables: [{table_name: orders, search_prefix: feeds/}]}
  stream: orders
  dataset: [s3://lake, feeds/orders]
- rule: tap-sftp--meltanolabs
  config: {host: files, tables: [{table_name: orders, search_prefix: /export}]}
  stream: orders
  dataset: [file://files, /export/orders]
- rule: tap-s3-csv--transferwise
  config: {bucket: lake, aws_endpoint_url: "https://me:CANARY@s3.eu-west-1.amazonaws.com", tables: [{table_name: orders}]}
  stream: orders
  dataset: [s3://lake, orders]
- rule: tap-s3-csv--s7clarke10
  config: {bucket: lake, aws_endpoint_url: "http://store:9000/?k=CANARY", table_suffix: _eu, tables: [{table_name: orders}]}
  stream: orders_eu
  dataset: ["s3://store:9000/lake", orders]
- rule: tap-parquet--ae-nv
  config: {filepath: "s3://lake/orders.parquet"}
  stream: s3://lake/orders.parquet
  dataset: [s3://lake, orders.parquet]
- rule: tap-singer-jsonl--kgpayne
  config: {source: s3, s3: {bucket: lake, prefix: raw/orders/}}
  stream: orders
  dataset: [s3://lake, raw/orders]
- rule: tap-mssql--buzzcutnorman
  config: {host: db, database: shop, sqlalchemy_url_query: {pwd: CANARY}}
  stream: dbo-order-items
  catalog: {schema_name: dbo, table_name: order-items}
  dataset: ["mssql://db:1433", shop.dbo.order-items]
- rule: tap-oracle--s7clarke10
  config: {host: db, sid: ORCL, service_name: SALES}
  stream: SHOP-ORDERS
  dataset: ["oracle://db:1521", SALES.SHOP.ORDERS]
- rule: tap-db2--mjsqu
  config: {hostname: db, port: 50000, database: SHOP, include_schemas_in_destination_stream_name: true}
  stream: SALES-ORDERS
  catalog: {database_name: SALES, table_name: ORDERS}
  dataset: ["db2://db:50000", SHOP.SALES.ORDERS]
  message_stream: SALES_ORDERS
- rule: tap-redshift--monad-inc
  config: {host: db, dbname: shop}
  stream: shop.sales.orders
  dataset: ["redshift://db:5439", shop.sales.orders]
  message_stream: orders
- rule: tap-athena--meltanolabs
  config: {aws_region: eu-west-1, schema_name: other, aws_secret_access_key: CANARY}
  stream: shop-orders
  dataset: [awsathena://athena.eu-west-1.amazonaws.com, awsdatacatalog.shop.orders]
- rule: tap-duckdb--meltanolabs
  config: {path: data/shop.duckdb}
  stream: main-orders
  dataset: [duckdb://data/shop.duckdb, shop.main.orders]
- rule: tap-dynamodb--singer-io
  config: {region_name: eu-west-1, account_id: 1111-2222-3333, external_id: CANARY}
  stream: orders
  dataset: [dynamodb://eu-west-1/111122223333, orders]
- rule: tap-postgres--airbyte
  config: {airbyte_config: {host: db, database: shop, schemas: [sales], password: CANARY, jdbc_url_params: p=CANARY}}
  stream: order-items
  dataset: ["postgres://db:5432", shop.sales.order-items]
- rule: tap-mssql--airbyte
  config: {airbyte_config.host: db, airbyte_config.database: shop, airbyte_config.schemas: [dbo]}
  stream: orders
  dataset: ["mssql://db:1433", shop.dbo.orders]
- rule: tap-redshift--airbyte
  config: {airbyte_config: {host: db, database: shop, schemas: [sales]}}
  stream: orders
  dataset: ["redshift://db:5439", shop.sales.orders]
- rule: tap-oracle--airbyte
  config: {airbyte_config: {host: db, connection_data: {service_name: SALES}, schemas: [SHOP]}}
  stream: ORDERS
  dataset: ["oracle://db:1521", SALES.SHOP.ORDERS]
- rule: tap-mysql--airbyte
  config: {airbyte_config: {host: db, port: 3307, database: shop}}
  stream: orders
  dataset: ["mysql://db:3307", shop.orders]
- rule: tap-mongodb--airbyte
  config: {airbyte_config: {host: db, database: shop}}
  stream: orders
  dataset: ["mongodb://db:27017", shop.orders]
- rule: tap-snowflake--airbyte
  config: {airbyte_config: {host: xy12345.eu-west-1.snowflakecomputing.com, database: SHOP, schema: PUBLIC}}
  stream: Orders
  dataset: [snowflake://xy12345.eu-west-1.aws, SHOP.PUBLIC.Orders]
- rule: tap-elasticsearch--airbyte
  config: {airbyte_config: {endpoint: "https://me:CANARY@search:9200"}}
  stream: orders
  dataset: ["elasticsearch://search:9200", orders]
- rule: tap-s3--airbyte
  config: {airbyte_config: {dataset: orders, provider: {bucket: lake, path_prefix: feeds/, aws_secret_access_key: CANARY}}}
  stream: orders
  dataset: [s3://lake, feeds/orders]
