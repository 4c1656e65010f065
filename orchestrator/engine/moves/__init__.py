"""Moving a run: the machine judges, the gates prove, and one transaction commits."""
