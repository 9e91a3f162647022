# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["metaworld==3.1.2", "packaging"]
# ///
"""Record states of the original `metaworld`, with its rewards, for test_rewards.py.

    uv run tests/metaworld/record_states.py [--seed N] [--out DIR] [TASK ...]

Each episode is thinned to a few states. Those are then set in a fresh episode, in order, and
scored, so that rewards which remember earlier steps see exactly the recorded ones.
"""

import argparse
import warnings
from pathlib import Path

import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

EXPERT_NOISE = (0.0, 0.0, 0.5, 1.5)
STATES_PER_EPISODE = 30
INFO = (
    "success",
    "near_object",
    "grasp_success",
    "grasp_reward",
    "in_place_reward",
    "obj_to_target",
)


def build(name):
    env = ALL_V3_ENVIRONMENTS[name]()
    env._set_task_called, env._partially_observable = True, False
    del env.sawyer_observation_space
    settle = env._reset_hand

    def settle_and_note(*args, **kwargs):
        settle(*args, **kwargs)
        env.rest = env.data.qpos.copy(), env.data.qpos.copy()
        mujoco.mj_integratePos(env.model, env.rest[1], env.data.qvel, -env.model.opt.timestep)

    env._reset_hand = settle_and_note
    return env


def as_stored(values):
    return np.asarray(values, np.float32).astype(np.float64)


def visit(env, policy, noise, rng):
    """States of one episode, which goes on a little past its first success."""
    obs, _ = env.reset()
    states, end = [], 260
    while len(states) < end:
        action = np.clip(policy.get_action(obs.copy()), -1, 1) + noise * rng.normal(size=4)
        action = as_stored(np.clip(action, -1, 1))
        obs, _, _, _, info = env.step(action)
        states.append(
            (as_stored(env.data.qpos), env.data.qvel.copy(), env.data.mocap_pos.copy(), action)
        )
        if info["success"]:
            end = min(end, len(states) + 25)
    return [states[i] for i in np.linspace(0, end - 1, STATES_PER_EPISODE).astype(int)]


def score(env, states, version):
    env.reward_function_version = version
    first_obs, _ = env.reset()
    rows = []
    env.do_simulation = lambda *args, **kwargs: None
    for qpos, qvel, mocap_pos, action in states:
        env.data.mocap_pos[:] = mocap_pos
        env.data.ctrl[:] = action[3], -action[3]
        env.set_state(qpos, qvel)
        obs, reward, _, _, info = env.step(action)
        try:
            touching = env.touching_main_object
        except (AttributeError, KeyError):  # tasks that never ask have no such geom
            touching = False
        rows.append((np.r_[obs[:18], obs[36:]], [reward, *(info[key] for key in INFO)], touching))
    del env.do_simulation
    return first_obs, *map(np.array, zip(*rows, strict=True))


def record(name, seed):
    env, rng = build(name), np.random.default_rng(seed)
    np.random.seed(seed)
    env._freeze_rand_vec = False
    variations = []
    settle, env._reset_hand = env._reset_hand, lambda: mujoco.mj_forward(env.model, env.data)
    env.init_tcp = env.tcp_center
    for _ in range(50):
        env.reset()
        variations.append(env._last_rand_vec)
    env._reset_hand = settle
    env._freeze_rand_vec = True
    episodes = []
    for variation, noise in zip(variations, EXPERT_NOISE, strict=False):
        env._last_rand_vec, env.reward_function_version = as_stored(variation), "v2"
        states = visit(env, ENV_POLICY_MAP[name](), noise, rng)
        first_obs, obs, v2, touching = score(env, states, "v2")
        v1 = score(env, states, "v1")[2][:, :2]
        episodes.append(
            {
                "variation": variation,
                "rest_qpos": env.rest[0],
                "settled_qpos": env.rest[1],
                "first_obs": first_obs,
                "qpos": [state[0] for state in states],
                "action": [state[3] for state in states],
                "touching": touching,
                "obs": obs,
                "v2": v2,
                "v1": v1,
            }
        )
    arrays = {
        key: np.array([episode[key] for episode in episodes], np.float32) for key in episodes[0]
    }
    arrays["settled_qpos"] = np.array([episode["settled_qpos"] for episode in episodes])
    for key in ("qpos", "rest_qpos", "settled_qpos"):  # the arm first, also in the coffee scene
        arrays[key] = np.roll(arrays[key], -env.model.joint("right_j0").qposadr[0], axis=-1)
    space = env._random_reset_space
    return arrays | {
        "seed": seed,
        "goal_set": np.float32(variations),
        "low": space.low,
        "high": space.high,
        "hand_range": [env.mocap_low, env.mocap_high],
        "engine": mujoco.__version__,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(ALL_V3_ENVIRONMENTS))
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("states"))
    args = parser.parse_args()
    warnings.filterwarnings("ignore")
    args.out.mkdir(exist_ok=True)
    for name in args.tasks:
        np.savez_compressed(args.out / f"{name}.npz", **record(name, args.seed))


if __name__ == "__main__":
    main()
