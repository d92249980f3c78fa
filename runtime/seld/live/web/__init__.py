"""The live page, with health and metrics."""
