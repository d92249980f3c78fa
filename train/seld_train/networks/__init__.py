"""The networks and the blocks they share."""
