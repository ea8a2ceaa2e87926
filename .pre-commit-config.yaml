# The tools are those in .venv, which `python3 scripts/bootstrap.py` installs.
repos:
- repo: local
  hooks:
  - id: ruff-check
    name: ruff check
    entry: .venv/bin/ruff check --force-exclude
    language: system
    types: [python]
  - id: ruff-format
    name: ruff format
    entry: .venv/bin/ruff format --force-exclude
    language: system
    types: [python]
  - id: mypy
    name: mypy
    entry: .venv/bin/mypy
    language: system
    files: ^(meltano_lineage|mappers)/.*\.py$
    pass_filenames: false
