"""What a gate's command runs in, besides the tree: variables, programs and installed packages."""
