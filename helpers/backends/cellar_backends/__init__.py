"""The built-in backends: a module for each type, on base, far and bundle."""
