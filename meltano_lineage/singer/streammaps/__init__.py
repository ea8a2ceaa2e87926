"""What a stream map does to streams and columns, for the utility and the mappers alike.

`analysis` reduces a config to a `model` that holds no literal and no secret. `routing` says which
entries apply to a stream, and `lineage` which columns come out, as the Singer SDK would have them.
`misses`, `renames` and `settings` find what a config means to withhold, and does not.
"""
