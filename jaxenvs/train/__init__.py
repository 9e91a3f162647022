"""A compact PPO, with checkpoints, evaluation and trained policies."""

from jaxenvs.train._agent import Policy
from jaxenvs.train._checkpoint import load_env, load_policy
from jaxenvs.train._config import PPOConfig
from jaxenvs.train._evaluate import evaluate
from jaxenvs.train._run import resume, train

__all__ = ["PPOConfig", "Policy", "evaluate", "load_env", "load_policy", "resume", "train"]
