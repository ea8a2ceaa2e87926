name: mapper-rename
namespace: mapper_rename
variant: meltano-lineage
label: Rename mapper
description: Renames and drops columns and streams, and logs their column lineage
# Set this variable in .env, or under `env:` in meltano.yml, to a clone, a wheel or a git+ URL.
pip_url: '"${MELTANO_LINEAGE_SOURCE}"'
executable: mapper-rename
capabilities: [about]
# No `settings`, on purpose: Meltano 3 and 4 would lend a mapping's values to the later mappings
# of the pipeline. A mapping's `config` arrives whole without them. `--about` lists the settings.
