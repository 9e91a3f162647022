"""Compact PPO, SAC and cloning, with checkpoints, evaluation and trained policies."""

from jaxenvs.evaluation.playing import evaluate
from jaxenvs.train.agent import Policy
from jaxenvs.train.checkpoint import load_env, load_policy
from jaxenvs.train.config import CloneConfig, PPOConfig, SACConfig
from jaxenvs.train.run import resume, train

__all__ = [
    "CloneConfig",
    "PPOConfig",
    "Policy",
    "SACConfig",
    "evaluate",
    "load_env",
    "load_policy",
    "resume",
    "train",
]
