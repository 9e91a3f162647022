# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["metaworld==3.1.2", "packaging"]
# ///
"""Runs the original `metaworld` in a Python environment of its own, which has no jaxenvs.

It writes the versions that it found as a line of JSON. Then it answers each line that it reads,
`[function, arguments]`, with the result of that function of this file.
"""

import base64
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Any

import numpy as np

TIME_LIMIT = 500
REPLAY_STEPS = 200
PLAYERS = ("scripted", "noisy", "random", "scripted")  # they take turns, an episode each
NOISE = 0.3
RANDOM_ACTION_HELD = 10  # steps; a new action at every step would only make the hand tremble
MISREADING, TREMOR, TREMOR_HELD = 0.012, 0.35, 5  # metres, of an action, steps
SUBJECTS = ("room", "arm", "objects", "fixtures", "markers")
Player = Callable[[int, np.ndarray], np.ndarray]  # from the step's number and the observation


def record(task: str, seed: int, episodes: int) -> list[dict[str, Any]]:
    """An episode at each of the first goals that `metaworld.MT1(task, seed)` has."""
    policy, recorded = _scripted_policy(task), []
    for index, env in enumerate(_at_each_goal(task, seed, episodes)):
        player = PLAYERS[index % len(PLAYERS)]
        episode = _play(env, _player(policy, player, np.random.default_rng([seed, index])))
        is_solved = episode.pop("solved") and player == "scripted"
        episode["policy_solved"] = is_solved or _solves(env, policy, env.reset()[0])
        recorded.append(episode | {"variation": env._last_rand_vec})
    return recorded


def play_clumsily(task: str, seed: int, episodes: int) -> list[dict[str, Any]]:
    """Like `record`, but the scripted policy plays every episode, and makes its `mistakes`."""
    policy, recorded = _scripted_policy(task), []
    for index, env in enumerate(_at_each_goal(task, seed, episodes)):
        episode = _play(env, _clumsy(policy, *mistakes(seed, index)))
        episode["policy_solved"] = episode.pop("solved")
        recorded.append(episode | {"variation": env._last_rand_vec})
    return recorded


def slip(task: str, seed: int, episodes: int, scale: float) -> list[dict[str, Any]]:
    """Whether the scripted policy solves each start in time, with every friction scaled.

    The scale comes after the reset, which would otherwise drop the mug into another start.
    """
    policy, results = _scripted_policy(task), []
    for env in _at_each_goal(task, seed, episodes):
        (obs, _), friction = env.reset(), env.model.geom_friction.copy()
        env.model.geom_friction *= scale
        solved = _solves(env, policy, obs, REPLAY_STEPS)
        env.model.geom_friction = friction
        results.append({"variation": env._last_rand_vec, "solved": solved})
    return results


def replay(task: str, variations: list[Any], actions: list[Any]) -> list[list[np.ndarray]]:
    """For each start, the first observation and the one after each of its actions."""
    env, replayed = next(_at_each_goal(task, 0, 1)), []
    for variation, own in zip(variations, actions, strict=True):
        env._last_rand_vec = np.array(variation)
        replayed.append([env.reset()[0], *(env.step(np.float32(action))[0] for action in own)])
    return replayed


def mistakes(seed: int, episode: int) -> tuple[np.ndarray, np.ndarray]:
    """What the clumsy policy adds to all of an episode's observations, and to each action."""
    rng = np.random.default_rng([seed, episode])
    misreading = np.pad(rng.normal(0, MISREADING, 2), (4, 33))  # of the object's x and y
    tremors = rng.normal(0, TREMOR, (REPLAY_STEPS // TREMOR_HELD, 4))
    return misreading, np.repeat(tremors, TREMOR_HELD, 0)


def as_stored(action: np.ndarray) -> np.ndarray:
    """In half precision, so that a replay is exact."""
    return action.clip(-1, 1).astype(np.float16).astype(np.float32)


def photograph(
    task: str, seed: int, episodes: int, cameras: list[str], side: int
) -> list[dict[str, Any]]:
    """Scripted episodes, with pictures at the start, halfway to the first success, and there."""
    import mujoco

    policy, photographed = _scripted_policy(task), []
    options = {"render_mode": "rgb_array", "width": side, "height": side}
    for env in _at_each_goal(task, seed, episodes, **options):
        obs, _ = env.reset()
        actions: list[np.ndarray] = []
        while len(actions) < REPLAY_STEPS:
            actions.append(policy(obs).astype(np.float32))
            obs, _, _, _, info = env.step(actions[-1])
            if info["success"]:
                break
        steps, qpos, pictures = (0, len(actions) // 2, len(actions)), [], []
        env.reset()
        mujoco.mj_forward(env.model, env.data)  # or a picture may lag behind the reset's qpos
        for done, step in zip((0, *steps), steps, strict=False):
            for action in actions[done:step]:
                env.step(action)
            qpos.append(env.data.qpos.copy())
            pictures.append([_picture(env, camera) for camera in cameras])
        episode = {"variation": env._last_rand_vec, "actions": actions, "steps": steps}
        episode |= {"qpos": qpos, "arm_address": env.model.joint("right_j0").qposadr[0].item()}
        pixels = base64.b64encode(np.array(pictures).tobytes()).decode()
        photographed.append(episode | {"pictures": pixels})
    return photographed


def _at_each_goal(task: str, seed: int, goals: int, **options: Any) -> Iterator[Any]:
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS

    # As `MT1` sets it up, which would spend seconds on drawing all 50 goals.
    env: Any = ALL_V3_ENVIRONMENTS[task](**options)
    env._set_task_called, env._partially_observable = True, False
    del env.sawyer_observation_space
    np.random.seed(seed)
    for _ in range(goals):
        env._freeze_rand_vec = False
        env.reset()
        env._freeze_rand_vec = True
        yield env
    env.close()


def _picture(env: Any, camera: str) -> np.ndarray:
    """What `env.render` gives, and a fourth channel with each pixel's place in `SUBJECTS`."""
    import mujoco

    env.mujoco_renderer.camera_id = env.model.camera(camera).id
    colours, viewer = env.render(), env.mujoco_renderer.viewer
    ids, scene = np.empty(colours.shape, np.uint8), viewer.scn
    flags = [mujoco.mjtRndFlag.mjRND_SEGMENT.value, mujoco.mjtRndFlag.mjRND_IDCOLOR.value]
    scene.flags[flags] = True
    mujoco.mjr_render(viewer.viewport, scene, viewer.con)
    mujoco.mjr_readPixels(ids, None, viewer.viewport, viewer.con)
    scene.flags[flags] = False
    subjects = np.zeros(scene.ngeom + 1, np.uint8)
    for shape in scene.geoms[: scene.ngeom]:
        is_site = shape.objtype == mujoco.mjtObj.mjOBJ_SITE
        subjects[shape.segid + 1] = SUBJECTS.index(_subject(env.model, shape.objid, is_site))
    return np.dstack([colours, subjects[ids[::-1] @ np.array([1, 2**8, 2**16])]])


def _subject(model: Any, shape: int, is_site: bool) -> str:
    body = model.body((model.site_bodyid if is_site else model.geom_bodyid)[shape])
    root, moves = model.body(body.rootid[0]).name, body.weldid[0] > 0
    if root == "base":
        return "arm" if moves else "room"
    if is_site:
        return "markers"
    if root in ("world", "tablelink", "RetainingWall"):
        return "room"
    return "objects" if moves else "fixtures"


def act(tasks: list[str], observations: list[list[float]]) -> list[np.ndarray]:
    """What each task's scripted policy does on its observation."""
    pairs = zip(tasks, observations, strict=True)
    return [_scripted_policy(task)(np.array(obs)) for task, obs in pairs]


def _scripted_policy(task: str) -> Callable[[np.ndarray], np.ndarray]:
    from metaworld.policies import ENV_POLICY_MAP

    policy = ENV_POLICY_MAP[task]()  # type: ignore[abstract]
    return lambda obs: policy.get_action(obs.copy()).clip(-1, 1)  # some write into their argument


def _player(policy: Any, name: str, rng: np.random.Generator) -> Player:
    if name == "random":
        actions = rng.uniform(-1, 1, (REPLAY_STEPS // RANDOM_ACTION_HELD, 4))
        return lambda step, obs: actions[step // RANDOM_ACTION_HELD]
    return lambda step, obs: policy(obs) + rng.normal(0, NOISE * (name == "noisy"), 4)


def _clumsy(policy: Any, misreading: np.ndarray, tremors: np.ndarray) -> Player:
    return lambda step, obs: policy(obs + misreading) + tremors[step]


def _play(env: Any, player: Player) -> dict[str, Any]:
    obs, _ = env.reset()
    observations, actions, rewards, solved = [obs], [], [], False
    for step in range(REPLAY_STEPS):
        action = as_stored(player(step, obs))
        obs, reward, _, _, info = env.step(action)
        observations.append(obs)
        actions.append(action)
        rewards.append(reward)
        solved |= bool(info["success"])
    return {"observations": observations, "actions": actions, "rewards": rewards, "solved": solved}


def _solves(env: Any, policy: Any, obs: np.ndarray, steps: int = TIME_LIMIT) -> bool:
    for _ in range(steps):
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
    functions: dict[str, Any] = {
        each.__name__: each for each in (record, play_clumsily, slip, replay, act, photograph)
    }
    for function, arguments in map(json.loads, sys.stdin):
        answer(functions[function](*arguments))


if __name__ == "__main__":
    main()
