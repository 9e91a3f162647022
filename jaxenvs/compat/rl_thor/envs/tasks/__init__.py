"""RL-THOR's task classes."""
