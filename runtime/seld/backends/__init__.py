"""Engines that run a model's step function."""
