"""The networks of the papers, which look at a whole window at once."""
