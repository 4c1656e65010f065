"""Programs whose arguments are a language of their own, which no table row can describe."""
