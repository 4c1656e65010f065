"""The command line: a file or folder for each group of commands."""
