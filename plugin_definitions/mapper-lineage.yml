name: mapper-lineage
namespace: mapper_lineage
variant: meltano-lineage
label: Lineage mapper
description: Stream maps that log their column lineage, in place of meltano-map-transformer
# Set this variable in .env, or under `env:` in meltano.yml, to a clone, a wheel or a git+ URL.
pip_url: '"${MELTANO_LINEAGE_SOURCE}"'
executable: mapper-lineage
capabilities: [about, stream-maps, schema-flattening]
# No `settings`, on purpose: Meltano 3 and 4 would lend a mapping's values to the later mappings
# of the pipeline. A mapping's `config` arrives whole without them. `--about` lists the settings.
