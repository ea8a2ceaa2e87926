"""What the store keeps of a run or a job. Every field is part of the store's format."""
