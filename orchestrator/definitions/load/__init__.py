"""Finding definitions' files, and reading them into models that remember their lines."""
