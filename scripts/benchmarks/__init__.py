"""Cellar, its peers and the floor, measured side by side. Run by scripts/bench."""
