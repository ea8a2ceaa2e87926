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
