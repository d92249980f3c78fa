"""The report of seld-run --check."""
