# /// script
# requires-python = ">=3.11"
# dependencies = ["gymnasium-robotics==1.4.2", "mujoco==3.11.0"]
# ///
"""Gymnasium-Robotics' Fetch tasks, for fetch_parity.py. MuJoCo 3.11 is the newest they run on.

`original_fetch.py ID` answers lines of JSON: {"seed": n} resets, and {"action": [...]} steps.
"""

import json
import sys

import gymnasium
import numpy as np

if __name__ == "__main__":
    env = gymnasium.make(f"gymnasium_robotics:{sys.argv[1]}")
    for request in map(json.loads, sys.stdin):
        if "seed" in request:
            obs, reward = env.reset(seed=request["seed"])[0], 0
        else:
            obs, reward, *_ = env.step(np.array(request["action"]))
        answer = {name: value.tolist() for name, value in obs.items()}
        print(json.dumps(answer | {"reward": float(reward)}), flush=True)
