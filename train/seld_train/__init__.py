"""Networks, scene synthesis and training."""
