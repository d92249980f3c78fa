"""The commands that end in a model file."""
