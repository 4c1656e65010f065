"""What `init` makes of the guesses in `detect`: each is tried, and what works is kept."""
