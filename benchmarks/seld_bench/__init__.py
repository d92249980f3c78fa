"""Size, latency and accuracy measurements."""
