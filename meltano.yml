# The demo: a small shop's JSON Lines files, loaded into DuckDB and modelled with dbt.
# `python3 scripts/demo.py` runs it.
# Every plugin is defined in full here, so nothing is looked up on Meltano Hub.
project_id: 2c48435b-d695-416d-8892-6f7fdf2487bd  # Without one, Meltano rewrites this file.
default_environment: dev
send_anonymous_usage_stats: false
cli:
  disable_version_check: true

environments:
- name: dev
- name: prod

jobs:
- name: load-shop
  tasks:
  - tap-customers snake-case hide-pii target-duckdb
  - tap-orders target-duckdb
  - tap-payments target-duckdb
  - dbt-duckdb:build
- name: load-and-publish  # Without a Marquez, the last task warns and succeeds.
  tasks:
  - tap-customers snake-case hide-pii target-duckdb
  - tap-orders target-duckdb
  - tap-payments target-duckdb
  - dbt-duckdb:build
  - lineage:publish

schedules:
- name: nightly
  interval: '@daily'
  job: load-and-publish

plugins:
  extractors:
  - name: tap-jsonl
    namespace: tap_jsonl
    pip_url: tap-jsonl==0.3.1 singer-sdk==0.53.7
    executable: tap-jsonl
    # Without `state`, every run reads the whole file.
    capabilities: [catalog, discover, stream-maps, schema-flattening, structured-logging]
    settings:
    - name: path
    - name: stream_name
    - name: primary_keys
      kind: array
    config:
      primary_keys: [id]
    select: ["*.*", "!*._sdc_filename", "!*._sdc_stream"]
  # tap-jsonl reads one stream, so each file has its own plugin.
  - name: tap-customers
    inherit_from: tap-jsonl
    config:
      path: $MELTANO_PROJECT_ROOT/examples/data/customers.jsonl
      stream_name: customers
    schema:  # The tap does not look inside objects, and flattening needs their properties.
      customers:
        address:
          type: [object, "null"]
          properties:
            street: {type: [string, "null"]}
            city: {type: [string, "null"]}
            country: {type: [string, "null"]}
  - name: tap-orders
    inherit_from: tap-jsonl
    config:
      path: $MELTANO_PROJECT_ROOT/examples/data/orders.jsonl
      stream_name: orders
  - name: tap-payments
    inherit_from: tap-jsonl
    config:
      path: $MELTANO_PROJECT_ROOT/examples/data/payments.jsonl
      stream_name: payments

  # The definitions in plugin_definitions/, installed from this checkout.
  mappers:
  - name: mapper-rename
    namespace: mapper_rename
    variant: meltano-lineage
    pip_url: -e "$MELTANO_PROJECT_ROOT" -c "$MELTANO_PROJECT_ROOT/constraints.txt"
    executable: mapper-rename
    capabilities: [about]
    mappings:
    - name: snake-case
      config:
        column_case: snake_case
  - name: mapper-lineage
    namespace: mapper_lineage
    variant: meltano-lineage
    pip_url: -e "$MELTANO_PROJECT_ROOT" -c "$MELTANO_PROJECT_ROOT/constraints.txt"
    executable: mapper-lineage
    capabilities: [about, stream-maps, schema-flattening]
    mappings:
    - name: hide-pii
      config:
        stream_maps:
          customers:
            email_hash: md5(email)
            email: null
            last_name: null
        flattening_enabled: true
        flattening_max_depth: 1

  loaders:
  - name: target-duckdb
    namespace: target_duckdb
    variant: jwills
    pip_url: target-duckdb==0.8.0 duckdb==1.5.6
    executable: target-duckdb
    settings:
    - name: path
    - name: default_target_schema
    config:
      path: $MELTANO_PROJECT_ROOT/output/${MELTANO_ENVIRONMENT}.duckdb
      default_target_schema: raw

  utilities:
  - name: dbt-duckdb
    namespace: dbt_duckdb
    pip_url: dbt-core==1.11.17 dbt-duckdb==1.12.0 duckdb==1.5.6 meltano-dbt-ext==0.5.0
    executable: dbt_invoker
    commands: {build: build, run: run, test: test}
    settings:
    - name: path
    - {name: project_dir, env: DBT_PROJECT_DIR}
    - {name: profiles_dir, env: DBT_PROFILES_DIR}
    - {name: target_path, env: DBT_TARGET_PATH}
    - {name: log_path, env: DBT_LOG_PATH}
    config:
      path: $MELTANO_PROJECT_ROOT/output/${MELTANO_ENVIRONMENT}.duckdb
      project_dir: $MELTANO_PROJECT_ROOT/examples/dbt
      profiles_dir: $MELTANO_PROJECT_ROOT/examples/dbt
      target_path: $MELTANO_PROJECT_ROOT/.meltano/transformers/dbt/target
      log_path: $MELTANO_PROJECT_ROOT/logs
    env:
      DBT_EXT_TYPE: duckdb
      DBT_EXT_SKIP_PRE_INVOKE: "true"  # The project has no packages to fetch.
      DBT_SEND_ANONYMOUS_USAGE_STATS: "false"
  # plugin_definitions/utility.yml, installed from this checkout.
  - name: lineage
    namespace: lineage
    variant: meltano-lineage
    label: Lineage
    description: Column-level lineage for Meltano, as OpenLineage events
    pip_url: -e "$MELTANO_PROJECT_ROOT" -c "$MELTANO_PROJECT_ROOT/constraints.txt"
    executable: meltano-lineage
    commands:
      initialize:
        args: initialize
        description: Add the JSON log that lineage is read from to the project.
      check:
        args: check
        description: Report set-up problems and gaps in the lineage, each with its fix.
      diff:
        args: diff
        description: Fail the job if its own runs have made a breaking change.
      export:
        args: --outfile openlineage.json
        description: Write the events to openlineage.json.
      publish:
        args: --publish --tolerate-outage
        description: Deliver the new events. An outage is a warning, so that it does not fail the job.
      report:
        args: report --outfile lineage.html
        description: Write the graph and the run history to lineage.html.
    settings:
    - name: namespace
      kind: string
      label: Job namespace
      description: The OpenLineage namespace of jobs. If unset, OPENLINEAGE_NAMESPACE or `meltano`.
    - name: log_files
      kind: array
      label: Log files
      description: Paths, globs or URLs of JSON logs to read in place of those in logging.yaml.
    - name: assume_unchanged
      kind: boolean
      label: Assume unchanged
      description: Vouch that runs without a record had the project's files and variables as they are.
    - name: connectors
      kind: object
      label: Connectors
      description: >-
        By plugin name, how a connector names its datasets. The keys are `like` (a known connector that
        it behaves as), `namespace`, `name` and `case`.
    - name: datasets
      kind: array
      label: Dataset names
      description: Overrides of dataset names. Each has `match`, and a new `namespace`, `name` or both.
    - name: retention_days
      kind: integer
      value: 90
      label: Retention in days
      description: How long finished runs are kept. 0 keeps all of them.
    - name: store
      kind: string
      sensitive: true
      label: Shared store
      description: A postgresql:// URL. If unset, the history is kept in .meltano/lineage.
    - name: url
      kind: string
      label: URL
      description: >-
        The server or endpoint to publish to. If unset, the OpenLineage client's config, else Marquez at
        localhost:5000.
    - name: api_key
      kind: string
      sensitive: true
      label: API key
      description: Sent as a bearer token. If unset, MARQUEZ_API_KEY or OPENLINEAGE_API_KEY.
    - name: timeout
      kind: integer
      value: 7
      label: Timeout in seconds
      description: How long to wait for the answer to one event. Large events get longer.
    - name: step_seconds
      kind: integer
      value: 20
      label: Step budget in seconds
      description: The longest that `lineage:publish` takes. What does not fit stays pending.
    - name: labels
      kind: array
      label: Labels
      description: Tags by pattern. Each has `labels`, and the globs `dataset`, `column` or both.
    - name: policies
      kind: array
      label: Policies
      description: Where labelled values may not go. Each has `name`, `label` and `never_in`.
    - name: dbt_events
      kind: boolean
      value: true
      label: dbt events
      description: Turn this off if dbt-ol already publishes your dbt runs.
    - name: sql
      kind: array
      label: SQL folders
      description: Folders of SQL to take into the graph. Each has at least `path` and `dialect`.
    - name: superset
      kind: object
      label: Superset
      description: A Superset to take charts and dashboards from. It has at least `url`.
    - name: superset_password
      kind: string
      sensitive: true
      label: Superset password
      description: For the `username` in `superset`.
    - name: superset_token
      kind: string
      sensitive: true
      label: Superset token
      description: An access or refresh token, in place of a password.
    - name: redash
      kind: object
      label: Redash
      description: A Redash to take queries and dashboards from. It has at least `url`.
    - name: redash_api_key
      kind: string
      sensitive: true
      label: Redash API key
      description: A user's key, from that user's profile in Redash.
