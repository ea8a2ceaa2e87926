"""Singer's schemas, catalogs, flattening and stream maps."""
