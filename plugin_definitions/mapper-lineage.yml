name: mapper-lineage
namespace: mapper_lineage
variant: meltano-lineage
label: Lineage mapper
description: Stream maps that log their column lineage, in place of meltano-map-transformer
# Set this variable in the project's .env, to the path of a clone or to a git+ URL.
pip_url: '"${MELTANO_LINEAGE_SOURCE}"'
executable: mapper-lineage
capabilities: [about, stream-maps, schema-flattening]
settings:
- name: stream_maps
  kind: object
  label: Stream maps
  description: The Singer SDK's stream maps. If unset, every stream passes unchanged.
- name: stream_map_config
  kind: object
  label: Stream map config
  description: Values that expressions read as `config`.
- name: faker_config
  kind: object
  label: Faker config
  description: The `seed` and `locale` of `fake` in expressions.
- name: flattening_enabled
  kind: boolean
  label: Flatten
  description: Expand nested objects into columns, after the stream maps.
- name: flattening_max_depth
  kind: integer
  label: Flattening depth
  description: How many levels to expand. Required with `flattening_enabled`.
- name: flattening_max_key_length
  kind: integer
  label: Flattened name length
  description: Flattened names of this length or more are abbreviated. If unset, 255.
- name: flattening_separator
  kind: string
  label: Flattening separator
  description: What joins the parts of a flattened name. If unset, `__`.
