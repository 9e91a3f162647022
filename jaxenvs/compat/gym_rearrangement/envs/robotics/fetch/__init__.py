"""The original's tasks."""
