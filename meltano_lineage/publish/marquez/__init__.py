"""What Marquez needs besides the events as they are: steady types, tags, and one job a pipeline."""
