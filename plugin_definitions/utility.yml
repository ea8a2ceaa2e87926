name: lineage
namespace: lineage
variant: meltano-lineage
label: Lineage
description: Column-level lineage for Meltano, as OpenLineage events
# Set this variable in the project's .env, to the path of a clone or to a git+ URL.
pip_url: '"${MELTANO_LINEAGE_SOURCE}"'
executable: meltano-lineage
commands:
  initialize:
    args: initialize
    description: Add the JSON log that lineage is read from to the project.
  check:
    args: check
    description: Report set-up problems and gaps in the lineage, each with its fix.
  export:
    args: --outfile openlineage.json
    description: Write the events to openlineage.json.
settings:
- name: namespace
  kind: string
  label: Job namespace
  description: The OpenLineage namespace of jobs. If unset, OPENLINEAGE_NAMESPACE or `meltano`.
- name: log_files
  kind: array
  label: Log files
  description: Paths, globs or URLs of JSON logs to read in place of those in logging.yaml.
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
