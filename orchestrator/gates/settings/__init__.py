"""How a run changed the settings of a gate's tools, and who has to agree to that."""
