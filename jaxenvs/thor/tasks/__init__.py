"""Tasks as graphs of items, and their scoring."""
