"""Pick-and-place against episodes of FetchPickAndPlace-v4, made by record_original.py."""

import functools
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.fetch.observation import Observation

ORIGINAL = dict(np.load(Path(__file__).with_name("original.npz")))
BACKENDS = [
    {"backend": "native"},
    {"backend": "native", "env_id": "FetchPickAndPlace-v4"},
    pytest.param({"backend": "mjx"}, marks=pytest.mark.slow),
]
PLAIN = {"backend": "mjx", "tuned": False}
OLDER_WELD = pytest.mark.xfail(
    reason="MJX's weld lacks a term in the velocities: 13 mm", raises=AssertionError, strict=True
)

pytestmark = pytest.mark.usefixtures("quick_compiles")


def replay(episodes, env_id="FetchPickAndPlace-v2", **options):
    """Our observations, the first included, and rewards under the recorded actions."""
    env, params = jaxenvs.make(env_id, **options)

    def play(first, goal, actions):
        def step(state, action):
            obs, state, reward, _, info = env.step_env(jax.random.key(0), state, action, params)
            return state, (obs["observation"], reward, info["diverged"] | info["overflow"])

        obs, state = env.reset_to(jax.numpy.append(first[3:6], goal), params)
        return obs["observation"], *jax.lax.scan(step, state, actions)[1]

    inputs = episodes["observation"][:, 0], episodes["goal"], episodes["action"]
    first, later, rewards, trouble = jax.device_get(jax.jit(jax.vmap(play))(*inputs))
    assert not trouble.any()
    return np.concatenate([first[:, None], later], axis=1), rewards


@functools.cache
def replayed(**options):
    return replay(ORIGINAL, **options)


@pytest.mark.parametrize(
    "options", [*BACKENDS, pytest.param(PLAIN, marks=[pytest.mark.slow, OLDER_WELD])], ids=str
)
def test_the_gripper_follows_the_original(options):
    errors = np.linalg.norm((replayed(**options)[0] - ORIGINAL["observation"])[..., :3], axis=-1)
    print(f"{1000 * errors.mean():.2f} mm; {1000 * errors[:, :51].mean():.2f} mm in 50 steps")
    assert errors.mean() < 0.005
    for policy in set(ORIGINAL["policy"]):  # over the length of the original's own episodes
        assert errors[ORIGINAL["policy"] == policy, :51].mean() < 0.005, policy


@pytest.mark.parametrize(
    "options", [*BACKENDS, pytest.param(PLAIN, marks=pytest.mark.slow)], ids=str
)
def test_the_same_actions_carry_the_cube_to_its_goal(options):
    observations, rewards = replayed(**options)
    carried = ORIGINAL["policy"] == "carry"
    errors = np.linalg.norm((observations - ORIGINAL["observation"])[carried, :, 3:6], axis=-1)
    assert errors.mean() < 0.005
    assert (rewards[carried, -1] == 0).all()
    assert (rewards == ORIGINAL["reward"]).mean() > 0.99


def test_every_entry_of_the_observation_means_the_same():
    ours, theirs = replayed(backend="native")[0], ORIGINAL["observation"]
    np.testing.assert_allclose(ours[:, 0], theirs[:, 0], atol=5e-5)
    errors = Observation.of(np.abs(ours - theirs)[:, :51].mean((0, 1)))
    assert errors.fingers.max() < 5e-4 and errors.finger_velocities.max() < 3e-4
    assert errors.grip_velocity.max() < 2e-4 and errors.object_velocities.max() < 5e-4
    assert errors.objects_from_grip.max() < 2e-3


@pytest.mark.parametrize("env_id", ["FetchPickAndPlace-v2", "FetchPickAndPlaceDense-v2"])
def test_rewards_of_the_recorded_states(env_id):
    env, _ = jaxenvs.make(env_id)
    achieved, desired = ORIGINAL["observation"][:, 1:, 3:6], ORIGINAL["goal"][:, None]
    dense = -np.linalg.norm(achieved - desired, axis=-1)
    expected = dense if "Dense" in env_id else ORIGINAL["reward"]
    np.testing.assert_allclose(env.compute_reward(achieved, desired, {}), expected, atol=1e-6)
