# /// script
# requires-python = ">=3.11"
# dependencies = ["gymnasium-robotics==1.4.2", "mujoco==3.11.0"]
# ///
"""Record episodes of Gymnasium-Robotics' FetchPickAndPlace-v4 for test_original.py.

Run with `uv run tests/fetch/record_original.py`. MuJoCo 3.11 is the newest that it runs on.
"""

import argparse
from pathlib import Path

import gymnasium
import gymnasium_robotics
import numpy as np

STEPS = 150


def jitter(rng):
    return lambda step, obs: rng.uniform(-1, 1, 4)


def wander(rng):
    """Visit random points over the table, some of them low enough to press on it."""
    points = rng.uniform([1.1, 0.5, 0.38], [1.5, 1.0, 0.8], (STEPS, 3))
    grips = rng.uniform(-1, 1, STEPS)
    return lambda step, obs: np.r_[
        10 * (points[step // 15] - obs["observation"][:3]), grips[step // 15]
    ]


def carry(rng):
    def act(step, obs):
        grip, cube = obs["observation"][:3], obs["achieved_goal"]
        if step < 25:
            return np.r_[10 * (cube - grip + [0, 0, 0.07 * (step < 15)]), 1]
        return np.r_[10 * (obs["desired_goal"] - cube) * (step >= 32), -1]

    return act


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=4, help="for each policy")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("original.npz"))
    args = parser.parse_args()

    gymnasium.register_envs(gymnasium_robotics)
    env = gymnasium.make("FetchPickAndPlace-v4", max_episode_steps=STEPS)
    rng, episodes = np.random.default_rng(args.seed), []
    for make_policy in (jitter, wander, carry):
        for _ in range(args.episodes):
            policy = make_policy(rng)
            obs, _ = env.reset(seed=int(rng.integers(1 << 30)))
            observations, actions, rewards = [obs["observation"]], [], []
            for step in range(STEPS):
                actions.append(policy(step, obs).clip(-1, 1).astype(np.float32))
                obs, reward, *_ = env.step(actions[-1])
                observations.append(obs["observation"])
                rewards.append(reward)
            episodes.append(
                {
                    "policy": make_policy.__name__,
                    "goal": np.float32(obs["desired_goal"]),
                    "observation": np.float32(observations).round(6),
                    "action": actions,
                    "reward": rewards,
                }
            )
    arrays = {name: np.array([episode[name] for episode in episodes]) for name in episodes[0]}
    np.savez_compressed(args.out, format_version=1, **arrays)


if __name__ == "__main__":
    main()
