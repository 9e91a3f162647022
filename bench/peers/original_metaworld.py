# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["metaworld==3.1.2", "packaging"]
# ///
"""The `metaworld` package: its speed, and episodes for a policy in another process."""

import gc
import warnings
from functools import cache
from typing import Any

import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE

from bench.processes import serve
from bench.timing import gymnasium_rate, lap, peak_mib, timed


@cache
def make(task: str) -> Any:
    return ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{task}-goal-observable"](seed=0)


def speed(task: str, seconds: float) -> dict[str, float]:
    env, rng = make(task), np.random.default_rng(0)
    env.reset()
    rate = gymnasium_rate(env, lambda: rng.uniform(-1, 1, 4), seconds)
    return {"steps_per_second": rate, "peak_mib": peak_mib()}


def with_camera(task: str, camera: str, size: int) -> Any:
    """After a reset and a first picture, which sets OpenGL up."""
    env = make(task)
    renderer = env.mujoco_renderer
    renderer.camera_id, renderer.width, renderer.height = env.model.camera(camera).id, size, size
    env.render_mode = "rgb_array"
    env.reset()
    env.render()
    return env


def frame_rate(task: str, camera: str, size: int, seconds: float) -> float:
    env = with_camera(task, camera, size)
    rate = lap(lambda: len([env.render()]), seconds)
    env.close()
    return rate


def evaluation_rate(tasks: list[str], camera: str, size: int, pictures: int, chunk: int) -> float:
    """Steps a second, when a picture is followed by a chunk of random actions."""

    def play(env: Any, chunks: np.ndarray) -> None:
        for actions in chunks:
            env.render()
            for action in actions:
                env.step(action)

    rng, seconds = np.random.default_rng(0), 0.0
    for task in tasks:
        env = with_camera(task, camera, size)
        seconds += timed(play, env, rng.uniform(-1, 1, (pictures, chunk, 4)))[1]
        if not env.render().any():
            raise RuntimeError("The original drew nothing, so its time would mean nothing.")
        env.close()
        # Its OpenGL context must go now. Collected later, it would take the next one with it.
        del env
        make.cache_clear()
        gc.collect()
    return len(tasks) * pictures * chunk / seconds


def reset(task: str, variation: list[float]) -> np.ndarray:
    make(task)._last_rand_vec = np.array(variation)
    return make(task).reset()[0]


def step(task: str, action: list[float]) -> tuple[np.ndarray, bool]:
    obs, _, _, _, info = make(task).step(np.clip(action, -1, 1))
    return obs, bool(info["success"])


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    serve()
