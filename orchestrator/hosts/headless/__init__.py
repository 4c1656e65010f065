"""Starting each host with no person at the keyboard, for `modegate run`."""
