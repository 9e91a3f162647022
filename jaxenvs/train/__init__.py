"""A compact PPO, with checkpoints, evaluation and trained policies."""

from jaxenvs.train.agent import Policy
from jaxenvs.train.checkpoint import load_env, load_policy
from jaxenvs.train.config import PPOConfig
from jaxenvs.train.evaluation import evaluate
from jaxenvs.train.run import resume, train

__all__ = ["PPOConfig", "Policy", "evaluate", "load_env", "load_policy", "resume", "train"]
