"""What `jaxenvs parity` runs: it records the original Meta-World and compares ours with it."""
