# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["metaworld==3.1.2", "packaging"]
# ///
"""The `metaworld` package, for benchmarks that run in another environment.

`speed TASK SECONDS` prints its steps a second under random actions, as JSON.
`render TASK SECONDS CAMERA SIZE` prints its frames a second, as JSON.
`serve TASK` answers lines of JSON: {"variation": [...]} resets, and {"action": [...]} steps.
"""

import json
import resource
import statistics
import sys
import time
import warnings
from typing import Any

import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE

LAPS = 5


def speed(env: Any, seconds: float) -> None:
    rng = np.random.default_rng(0)
    env.reset()

    def lap() -> float:
        started, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < seconds / LAPS:
            if env.step(rng.uniform(-1, 1, 4))[3]:
                env.reset()
            steps += 1
        return steps / elapsed

    lap()
    rate = statistics.median(lap() for _ in range(LAPS))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"steps_per_second": rate, "peak_mib": peak}))


def render(env: Any, seconds: float, camera: str, size: int) -> None:
    renderer = env.mujoco_renderer
    renderer.camera_id, renderer.width, renderer.height = env.model.camera(camera).id, size, size
    env.render_mode = "rgb_array"
    env.reset()
    env.render()
    started, frames = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        env.render()
        frames += 1
    env.close()
    print(json.dumps({"frames_per_second": frames / elapsed}))


def serve(env: Any) -> None:
    for request in map(json.loads, sys.stdin):
        if "variation" in request:
            env._last_rand_vec = np.array(request["variation"])
            obs, success = env.reset()[0], False
        else:
            obs, _, _, _, info = env.step(np.clip(request["action"], -1, 1))
            success = bool(info["success"])
        print(json.dumps({"obs": obs.tolist(), "success": success}), flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    mode, task, *rest = sys.argv[1:]
    original = ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{task}-goal-observable"](seed=0)
    if mode == "speed":
        speed(original, float(rest[0]))
    elif mode == "render":
        render(original, float(rest[0]), rest[1], int(rest[2]))
    else:
        serve(original)
