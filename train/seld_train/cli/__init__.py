"""seld-train and seld-data."""
