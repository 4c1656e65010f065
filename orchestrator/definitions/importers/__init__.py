"""Converting other tools' modes."""
