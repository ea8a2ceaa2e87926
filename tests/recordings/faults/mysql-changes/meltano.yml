default_environment: dev
environments:
- name: dev
send_anonymous_usage_stats: false
plugins:
  extractors:
  - name: tap-mysql
    namespace: tap_mysql
    variant: transferwise
    pip_url: pipelinewise-tap-mysql
    executable: tap-mysql
    capabilities:
    - properties
    - discover
    - state
    settings:
    - name: password
      kind: string
      sensitive: true
    config:
      host: 127.0.0.1
      port: 55077
      user: tap
      password: CANARY
      filter_dbs: shop_eu,shop_us,shop_test
      session_sqls:
      - SET @@session.time_zone="+0:00"
    select:
    - shop_eu-*.*
    - shop_us-*.*
    metadata:
      '*-orders':
        replication-method: FULL_TABLE
      '*-events':
        replication-method: LOG_BASED
  loaders:
  - name: target-postgres
    namespace: target_postgres
    variant: transferwise
    pip_url: pipelinewise-target-postgres
    executable: target-postgres
    settings:
    - name: password
      kind: string
      sensitive: true
    config:
      host: 127.0.0.1
      port: 50651
      user: lineage
      password: CANARY
      dbname: dwh
      schema_mapping:
        shop_eu:
          target_schema: eu
        shop_us:
          target_schema: us
  utilities:
  - name: shop
    namespace: shop
    executable: bin/shop
project_id: 01a2d708-4d96-78fc-834d-b25422672755
