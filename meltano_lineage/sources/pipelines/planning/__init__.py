"""The runs that a project's files would make, as evidence for the same flows as real ones."""
