"""RL-THOR's agents, and their callbacks."""
