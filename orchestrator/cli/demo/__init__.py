"""`modegate demo`, and the project that it works on."""
