"""The settings that each family is known to learn with, where they are not the usual ones."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from jaxenvs.core.registry import without_module

_FOR_GOALS: dict[str, Any] = {
    "num_steps": 50,
    "hidden_sizes": (128, 128, 128),
    "gradient_steps": 150,
    "replay_size": 400_000,
    "discount": 0.95,
    "target_rate": 0.04,
    "initial_temperature": 0.01,
    "random_steps": 20_000,
    "exploration": 0.1,
    "caution": 0.0,
}
# With `goal_conditioned`. At `action_repeat=4`, an episode is then as long as Fetch's.
SAC_FOR_META_WORLD_GOALS = _FOR_GOALS | {"episode_limit": 200}

_FOR_MIXES: dict[str, Any] = {
    # A task is won or lost early in its 500 steps, and the rest of them teach little.
    "episode_limit": 150,
    "num_envs": 512,
    "num_steps": 32,
    "epochs": 2,
    "num_minibatches": 8,
    "hidden_sizes": (128, 128, 128),
    "activation": "relu",
    "layer_norm": True,
    "optimizer": "muon",
    "learning_rate": 2e-3,
    "gae_lambda": 0.9,
    "differences": True,
    "task_focus": 0.8,
    # Many rewards have a plateau, such as hovering at the object, that only bold moves leave.
    "initial_std": 0.8,
    "noise_correlation": 0.85,
    "entropy_weight": 0.15,
    "final_entropy_weight": 0.0,
    "bound_weight": 0.02,
}
_FOR_RL2 = _FOR_MIXES | {
    "total_steps": 8_000_000,
    "trial_episodes": 4,
    "episode_limit": None,
    "num_envs": 256,
    "num_steps": 64,
    "hidden_sizes": (128, 128),
    "task_focus": 0.0,
    "entropy_weight": 0.003,
    "noise_correlation": 0.0,
    "gae_lambda": 0.95,
}

# For each algorithm, patterns of ids. Every one that matches applies, the later over the earlier.
_DEFAULTS: dict[str, dict[str, dict[str, Any]]] = {
    "ppo": {
        "MetaWorld/MT10": _FOR_MIXES | {"total_steps": 5_000_000},
        "MetaWorld/MT50": _FOR_MIXES
        | {"total_steps": 30_000_000, "num_envs": 1024, "hidden_sizes": (192, 192, 192)},
        # Only a policy that stays near to random finds the prize before it learns that going
        # right costs.
        "GoRight*": {
            "total_steps": 2_000_000,
            "hidden_sizes": (32, 32),
            "epochs": 2,
            "num_minibatches": 8,
            "learning_rate": 3e-3,
            "entropy_weight": 1.5,
            "final_entropy_weight": 0.0,
        },
        # Steps cost less than learning from them does, so each is used only twice.
        "Household/*": {
            "total_steps": 3_000_000,
            "num_envs": 256,
            "num_steps": 32,
            "epochs": 2,
            "num_minibatches": 4,
            "object_slots": True,
            "activation": "relu",
            "layer_norm": True,
            "optimizer": "muon",
            "learning_rate": 2e-3,
            "discount": 0.97,
            "gae_lambda": 0.9,
            "entropy_weight": 0.02,
            "final_entropy_weight": 0.005,
        },
        # Smaller batches: Unity makes a few hundred steps a second, and physics tens of thousands.
        "THOR": {
            "total_steps": 100_000,
            "num_envs": 2,
            "num_steps": 128,
            "epochs": 4,
            "num_minibatches": 4,
            "learning_rate": 2.5e-4,
            "entropy_weight": 0.01,
            "eval_episodes": 10,
        },
    },
    "sac": {
        # As in the paper: its discount, and uniformly random actions to learn from.
        "GoRight*": {
            "total_steps": 500_000,
            "hidden_sizes": (64, 64),
            "discount": 0.9,
            "exploration": 1.0,
            "initial_temperature": 0.01,
            "target_entropy": 0.05,
            "caution": 0.0,
        },
        "Fetch*": _FOR_GOALS,
        "FetchPickAndPlace*": {"total_steps": 2_200_000},
        "FetchReach*": {"total_steps": 80_000, "hidden_sizes": (64, 64), "random_steps": 5000},
        "THOR": {"total_steps": 100_000, "num_envs": 2, "replay_size": 5000, "eval_episodes": 10},
    },
}


def defaults_for(env_id: str, algorithm: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for pattern, changes in _DEFAULTS.get(algorithm, {}).items():
        settings |= changes if _matches(env_id, pattern) else {}
    if algorithm == "ppo" and chosen.get("memory_size") and _matches(env_id, "MetaWorld/ML*"):
        settings |= _FOR_RL2
    return settings


def _matches(env_id: str, pattern: str) -> bool:
    return fnmatchcase(without_module(env_id), pattern)
