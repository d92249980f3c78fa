"""Where a live sensor sends what it hears."""
