"""What the store keeps of a run or a job. Their fields are part of the store's format."""
