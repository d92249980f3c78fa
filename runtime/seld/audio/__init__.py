"""Audio on its way to the network."""
