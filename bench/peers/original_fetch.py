# /// script
# requires-python = ">=3.11"
# dependencies = ["gymnasium-robotics==1.4.2", "mujoco==3.11.0"]
# ///
"""Gymnasium-Robotics' Fetch tasks. MuJoCo 3.11 is the newest that they run on."""

import copy
from functools import cache
from typing import Any

import gymnasium
import numpy as np

from bench.processes import serve

episodes = []  # They take turns in one environment, whose whole state is `data` and `goal`.


@cache
def make(env_id: str) -> Any:
    return gymnasium.make(f"gymnasium_robotics:{env_id}").unwrapped


def reset(env_id: str, seeds: list[int]) -> list[dict[str, Any]]:
    env, rows = make(env_id), []
    episodes.clear()
    for seed in seeds:
        rows.append(env.reset(seed=seed)[0] | {"reward": 0})
        episodes.append((copy.copy(env.data), env.goal))
    return rows


def step(env_id: str, actions: list[list[float]]) -> list[dict[str, Any]]:
    env, rows = make(env_id), []
    for episode, action in zip(episodes, actions, strict=True):
        env.data, env.goal = episode
        obs, reward, *_ = env.step(np.array(action))
        rows.append(obs | {"reward": reward})
    return rows


if __name__ == "__main__":
    serve()
