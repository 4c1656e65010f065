"""Works out gate commands for a project from its files and its own environment."""
