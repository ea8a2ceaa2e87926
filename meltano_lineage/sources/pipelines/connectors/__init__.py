"""Where a stream lives, and what a loader calls it and its columns.

`capturing` reduces a plugin to evidence that is safe to keep; `stream_sources` and `stream_targets`
name datasets from that alone. To teach them a connector, add an entry to one of the
modules that `registry` imports, and a fixture under `tests/connectors`.
"""
