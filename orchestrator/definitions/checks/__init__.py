"""What `modegate check` looks for, beyond the errors that stop a run."""
