"""The settings that each family is known to learn with, where they are not the usual ones."""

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

# For each algorithm, patterns of ids. Every one that matches applies, the later over the earlier.
_DEFAULTS: dict[str, dict[str, dict[str, Any]]] = {
    "ppo": {
        # A task is won or lost early in its 500 steps, and the rest of them teach little.
        # Single tasks keep whole episodes, without which the door and the drawer often stay shut.
        "MetaWorld/MT10": {"total_steps": 5_000_000, "episode_limit": 150},
        "MetaWorld/MT50": {
            "total_steps": 30_000_000,
            "episode_limit": 150,
            "num_envs": 1024,
            "num_steps": 32,
            "epochs": 4,
            "hidden_sizes": (256, 256),
            "entropy_weight": 0.005,
        },
        # Steps cost less than learning from them does, so each is used only twice.
        "Household/*": {
            "total_steps": 3_000_000,
            "num_envs": 256,
            "num_steps": 32,
            "epochs": 2,
            "num_minibatches": 8,
            "learning_rate": 2e-3,
            "hidden_sizes": (64, 64),
            "discount": 0.97,
            "entropy_weight": 0.005,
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


def defaults_for(env_id: str, algorithm: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for pattern, changes in _DEFAULTS.get(algorithm, {}).items():
        settings |= changes if fnmatchcase(without_module(env_id), pattern) else {}
    return settings
