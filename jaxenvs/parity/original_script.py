# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["metaworld==3.1.2", "packaging"]
# ///
"""Runs the original `metaworld` in a Python environment of its own, which has no jaxenvs.

It writes the versions that it found as a line of JSON. Then it answers each line that it reads,
`[function, arguments]`, with the result of `record` or `act`.
"""

import json
import os
import sys
import warnings
from collections.abc import Callable
from importlib import metadata
from typing import Any

import numpy as np

TIME_LIMIT = 500
REPLAY_STEPS = 200
PLAYERS = ("scripted", "noisy", "random", "scripted")  # they take turns, an episode each
NOISE = 0.3
RANDOM_ACTION_HELD = 10  # steps; a new action at every step would only make the hand tremble


def record(task: str, seed: int, episodes: int) -> list[dict[str, Any]]:
    """An episode at each of the first goals that `metaworld.MT1(task, seed)` has."""
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS

    # As `MT1` sets it up, which would spend seconds on drawing all 50 goals.
    env: Any = ALL_V3_ENVIRONMENTS[task]()
    env._set_task_called, env._partially_observable = True, False
    del env.sawyer_observation_space
    np.random.seed(seed)

    policy, recorded = _scripted_policy(task), []
    for index in range(episodes):
        env._freeze_rand_vec = False
        env.reset()
        env._freeze_rand_vec = True
        player = PLAYERS[index % len(PLAYERS)]
        episode = _play(env, policy, player, np.random.default_rng([seed, index]))
        is_solved = episode.pop("solved") and player == "scripted"
        episode["policy_solved"] = is_solved or _solves(env, policy)
        recorded.append(episode | {"variation": env._last_rand_vec})
    env.close()
    return recorded


def act(tasks: list[str], observations: list[list[float]]) -> list[np.ndarray]:
    """What each task's scripted policy does on its observation."""
    pairs = zip(tasks, observations, strict=True)
    return [_scripted_policy(task)(np.array(obs)) for task, obs in pairs]


def _scripted_policy(task: str) -> Callable[[np.ndarray], np.ndarray]:
    from metaworld.policies import ENV_POLICY_MAP

    policy = ENV_POLICY_MAP[task]()  # type: ignore[abstract]
    return lambda obs: policy.get_action(obs.copy()).clip(-1, 1)  # some write into their argument


def _play(env: Any, policy: Any, player: str, rng: np.random.Generator) -> dict[str, Any]:
    obs, _ = env.reset()
    observations, actions, rewards, solved = [obs], [], [], False
    for step in range(REPLAY_STEPS):
        if player != "random":
            wanted = policy(obs) + rng.normal(0, NOISE * (player == "noisy"), 4)
        elif step % RANDOM_ACTION_HELD == 0:
            wanted = rng.uniform(-1, 1, 4)
        action = wanted.clip(-1, 1).astype(np.float16)  # as it is stored, so that a replay is exact
        obs, reward, _, _, info = env.step(action.astype(np.float32))
        observations.append(obs)
        actions.append(action)
        rewards.append(reward)
        solved |= bool(info["success"])
    return {"observations": observations, "actions": actions, "rewards": rewards, "solved": solved}


def _solves(env: Any, policy: Any) -> bool:
    obs, _ = env.reset()
    for _ in range(TIME_LIMIT):
        obs, _, _, _, info = env.step(policy(obs))
        if info["success"]:
            return True
    return False


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def main() -> None:
    warnings.simplefilter("ignore")
    # MuJoCo prints its warnings to the standard output, where they would garble the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def answer(value: Any) -> None:
        print(json.dumps(value, default=lambda array: array.tolist()), file=answers, flush=True)

    answer({package: _version(package) for package in ("metaworld", "mujoco")})
    functions: dict[str, Any] = {"record": record, "act": act}
    for function, arguments in map(json.loads, sys.stdin):
        answer(functions[function](*arguments))


if __name__ == "__main__":
    main()
