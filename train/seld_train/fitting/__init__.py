"""Losses, optimizer and the training loop."""
