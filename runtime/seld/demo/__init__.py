"""Sounds and a scene made in code."""
