# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["metaworld==3.1.2", "packaging"]
# ///
"""Record the `metaworld` package on another seed, for the parity check's `--data`: SEED OUT.npz."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import metaworld
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

STEPS, NOISE, HOLD = 200, 0.3, 10
Policy = Callable[[int, np.ndarray], np.ndarray]


def play(env: Any, policy: Policy, version: str) -> dict[str, list[Any]]:
    env.reward_function_version = version
    episode = {"obs": [env.reset()[0]], "action": [], "reward": [], "success": []}
    for step in range(STEPS):
        action = np.clip(policy(step, episode["obs"][-1].copy()), -1, 1).astype(np.float32)
        obs, reward, _, _, info = env.step(action)
        for values, value in zip(
            episode.values(), (obs, action, reward, info["success"]), strict=True
        ):
            values.append(value)
    return episode


def replayed(env: Any, expert: Any, index: int, rng: np.random.Generator) -> dict[str, Any]:
    """Four episodes by the expert, two by a noisy one, and two random walks."""
    walk = rng.uniform(-1, 1, (STEPS, 4))

    def policy(step: int, obs: np.ndarray) -> np.ndarray:
        if index >= 6:
            return walk[step // HOLD]
        return expert.get_action(obs) + (index >= 4) * rng.normal(0, NOISE, 4)

    episode = play(env, policy, "v2")
    v1 = play(env, lambda step, _: episode["action"][step], "v1")
    env.reward_function_version = "v2"
    return episode | {"reward_v1": v1["reward"]}


def solved(env: Any, expert: Any) -> dict[str, Any]:
    first = obs = env.reset()[0]
    for _ in range(500):
        obs, _, _, _, info = env.step(np.clip(expert.get_action(obs.copy()), -1, 1))
        if info["success"]:
            break
    return {"variation": env._last_rand_vec, "first_obs": first, "expert_success": info["success"]}


def record(name: str, seed: int) -> dict[str, np.ndarray]:
    benchmark, expert = metaworld.MT1(name, seed=seed), ENV_POLICY_MAP[name]()
    env, rng, rows = benchmark.train_classes[name](), np.random.default_rng(seed), []
    for index, goal in enumerate(benchmark.train_tasks):
        env.set_task(goal)
        rows.append(solved(env, expert) | (replayed(env, expert, index, rng) if index < 8 else {}))
    return {
        f"{name}/{key}": np.float32([row[key] for row in rows if key in row]) for key in rows[0]
    }


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    arrays = {}
    for name in ENV_POLICY_MAP:
        arrays |= record(name, int(sys.argv[1]))
        np.savez(sys.argv[2], **arrays)
        print(name, flush=True)
