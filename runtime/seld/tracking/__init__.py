"""From the network's slots to frames and events."""
