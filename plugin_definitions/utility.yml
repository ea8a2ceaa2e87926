name: lineage
namespace: lineage
variant: meltano-lineage
label: Lineage
description: Column-level lineage for Meltano, as OpenLineage events
# Set this variable in .env, or under `env:` in meltano.yml, to a clone, a wheel or a git+ URL.
pip_url: '"${MELTANO_LINEAGE_SOURCE}"'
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
