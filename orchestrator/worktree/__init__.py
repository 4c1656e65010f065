"""A repository's files: git, the fingerprint, and what a run changed."""
