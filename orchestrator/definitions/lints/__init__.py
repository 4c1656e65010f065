"""What is legal but probably not meant. Nothing here stops a run."""
