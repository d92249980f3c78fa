"""A report for people: tables and plots, as Markdown or one HTML file."""
