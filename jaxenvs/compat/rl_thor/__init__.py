"""RL-THOR's own API, over `envs_thor_bridge` or the household world: its `envs` and `agents`."""
