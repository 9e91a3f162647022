# /// script
# requires-python = ">=3.11"
# dependencies = ["gymnasium-robotics==1.4.2", "mujoco==3.11.0"]
# ///
"""Gymnasium-Robotics' Fetch tasks, for fetch_parity.py. MuJoCo 3.11 is the newest they run on.

`original_fetch.py ID` answers lines of JSON: {"seeds": [...]} starts an episode for each seed, and
{"actions": [...]} steps them all.
"""

import copy
import json
import sys

import gymnasium
import numpy as np

if __name__ == "__main__":
    env = gymnasium.make(f"gymnasium_robotics:{sys.argv[1]}").unwrapped
    episodes = []  # They take turns in one environment, whose whole state is `data` and `goal`.
    for request in map(json.loads, sys.stdin):
        rows = []
        if "seeds" in request:
            episodes.clear()
            for seed in request["seeds"]:
                rows.append(env.reset(seed=seed)[0] | {"reward": 0})
                episodes.append((copy.copy(env.data), env.goal))
        else:
            for episode, action in zip(episodes, request["actions"], strict=True):
                env.data, env.goal = episode
                obs, reward, *_ = env.step(np.array(action))
                rows.append(obs | {"reward": reward})
        answer = {name: np.array([row[name] for row in rows]).tolist() for name in rows[0]}
        print(json.dumps(answer), flush=True)
