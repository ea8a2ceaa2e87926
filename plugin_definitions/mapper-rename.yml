name: mapper-rename
namespace: mapper_rename
variant: meltano-lineage
label: Rename mapper
description: Renames and drops columns and streams, and logs their column lineage
# Set this variable in the project's .env, to the path of a clone or to a git+ URL.
pip_url: '"${MELTANO_LINEAGE_SOURCE}"'
executable: mapper-rename
capabilities: [about]
settings:
- name: columns
  kind: object
  label: Columns
  description: By stream or glob, each old column name and its new one, or null to drop it.
- name: streams
  kind: object
  label: Streams
  description: Each old stream name and its new one, or null to drop it.
# These two take a string or an object, so they have no kind.
- name: column_case
  label: Column case
  description: snake_case, lower or upper, for all streams or by stream or glob.
- name: stream_case
  label: Stream case
  description: snake_case, lower or upper, for all streams or by stream or glob.
