"""DCASE label files and metrics."""
