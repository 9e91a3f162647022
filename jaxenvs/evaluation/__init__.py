"""Playing a policy's episodes to score them. `core/evaluation.py` has the figures."""
