"""Whether a run's record is whole, allowed by its rules, and signed."""
