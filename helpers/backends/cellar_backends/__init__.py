"""The built-in backends: a module for each type, on base, remote and bundle."""
