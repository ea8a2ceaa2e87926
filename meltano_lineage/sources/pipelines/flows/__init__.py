"""Each stream's path from source columns to loaded columns."""
