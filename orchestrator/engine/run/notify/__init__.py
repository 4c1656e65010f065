"""The config's `notify` command: when it is due, what it is given, and how it is run."""
