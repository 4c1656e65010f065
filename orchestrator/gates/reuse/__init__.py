"""Running each command once for each tree: within a round of checks, and across runs."""
