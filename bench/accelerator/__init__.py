"""What to measure on a GPU or TPU, and what can be counted without one."""
