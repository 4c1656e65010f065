"""What `check` looks for beyond the errors that stop a run."""
