"""Agreement with the original simulators, and between our own programs."""
