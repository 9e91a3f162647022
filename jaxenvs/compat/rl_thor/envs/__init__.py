"""RL-THOR's environment."""

from jaxenvs.compat.rl_thor.envs.ai2thor_envs import ITHOREnv

__all__ = ["ITHOREnv"]
