"""Checkpoints of the official EINv2 and DCASE baseline code."""
