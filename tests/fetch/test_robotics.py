"""The -v4 tasks. Numbers from the original are those of Gymnasium-Robotics 1.4.2 on MuJoCo 3.11."""

import functools
import importlib.util

import gymnasium as gym
import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.fetch.observation import Observation

KEY = jax.random.key(0)
WORLDS = 16
# The original's first gripper position, fingers, gripper velocity and finger velocities.
FIRST = {
    "Reach": [1.341833, 0.749101, 0.534733, 0.000385, 0.00001, -6e-6, 0, 21e-6, 6e-6, -3e-6],
    "Push": [1.362977, 0.7491, 0.416011, 0, 0.001145, -0.002985, 16e-6, 0, 0, 53e-6],
    "Slide": [1.013098, 0.749154, 0.415501, 0, 0.001639, -0.003464, 25e-6, 7e-6, 0, 98e-6],
    "PickAndPlace": [1.341933, 0.749101, 0.534733, 5e-6, 0, -6e-6, 0, 21e-6, 0, 0],
}
# A start, an action and its number of steps, and the original's `achieved_goal` after 50 steps.
STROKES = {
    "Reach": [((1.341833, 0.749101, 0.534733), (0.5, -0.3, 0.2, 1), 8, (1.471, 0.6698, 0.5818))],
    "Push": [
        ((1.463, 0.749, 0.42489), (0.3, 0, 0.02, 1), 12, (1.5151, 0.7491, 0.4249)),
        ((1.363, 0.86, 0.42489), (0, 0.3, 0.02, 1), 12, (1.3661, 0.9082, 0.4249)),
    ],
    "Slide": [
        ((1.113, 0.76, 0.42), (0.6, 0.07, 0.02, 1), 5, (1.3637, 0.7909, 0.42)),
        ((0.96, 0.85, 0.42), (-0.32, 0.6, 0.02, 1), 5, (0.8132, 1.1284, 0.42)),
    ],
}
NO_WARP = pytest.mark.skipif(not importlib.util.find_spec("warp"), reason="Needs the warp extra")
BACKENDS = [
    pytest.param({"backend": "native"}, id="native"),
    pytest.param({"backend": "mjx"}, id="mjx", marks=pytest.mark.slow),
    pytest.param({"backend": "warp"}, id="warp", marks=[pytest.mark.slow, NO_WARP]),
]
PLAIN = pytest.param({"backend": "mjx", "tuned": False}, id="plain", marks=pytest.mark.slow)

pytestmark = pytest.mark.usefixtures("quick_compiles")


@functools.cache
def make(task, **options):
    return jaxenvs.make(f"Fetch{task}-v4", **{"backend": "native"} | options)[0]


@functools.cache
def stepper(env):
    return jax.jit(jax.vmap(lambda state, action: env.step_env(KEY, state, action, None)))


def play(env, variations, policy, prepare=lambda state: state):
    """The last observations and `info` of 50 steps. One size of batch is all that is compiled."""
    obs, state = jax.jit(jax.vmap(env.reset_to))(np.resize(np.float32(variations), (WORLDS, 6)))
    state = prepare(state)
    for step in range(50):
        obs, state, _, terminated, info = jax.device_get(stepper(env)(state, policy(step, obs)))
        assert not (terminated | info["diverged"] | info["overflow"]).any()
    return jax.tree.map(lambda x: x[: len(variations)], (obs, info))


def variations_of(env, count):
    return np.array(jax.jit(jax.vmap(env.sample_variation))(jax.random.split(KEY, count)))


@pytest.mark.parametrize("task", FIRST)
def test_the_first_observation_is_the_originals(task):
    env = make(task)
    obs, state = jax.device_get(env.reset(KEY))
    assert obs["observation"].shape == (10 if task == "Reach" else 25,)
    np.testing.assert_allclose(env.proprioception(state), FIRST[task], atol=3e-5)
    seen = Observation.of(obs["observation"])
    assert (np.abs(seen.object_velocities + seen.grip_velocity) < 1e-9).all()
    achieved = seen.grip if task == "Reach" else seen.objects[0]
    np.testing.assert_array_equal(obs["achieved_goal"], achieved)
    np.testing.assert_allclose(state.variation, np.r_[achieved, obs["desired_goal"]], atol=5e-6)


@pytest.mark.parametrize(
    ("task", "centre", "starts", "lowest_goal", "highest_goal"),
    [
        ("Reach", (1.3418, 0.7491, 0.5347), 0, (-0.15, -0.15, -0.15), (0.15, 0.15, 0.15)),
        ("Push", (1.3631, 0.7491, 0.4249), 0.15, (-0.15, -0.15, 0), (0.15, 0.15, 0)),
        ("Slide", (1.0133, 0.7492, 0.42), 0.1, (0.1, -0.3, 0), (0.7, 0.3, 0)),
        ("PickAndPlace", (1.3419, 0.7491, 0.4249), 0.15, (-0.15, -0.15, 0), (0.15, 0.15, 0.45)),
    ],
)
def test_starts_and_goals(task, centre, starts, lowest_goal, highest_goal):
    at, to = np.split(variations_of(make(task), 4000) - np.tile(centre, 2), 2, axis=1)
    np.testing.assert_allclose([-at.min(0), at.max(0)], [(starts, starts, 0)] * 2, atol=1e-3)
    np.testing.assert_allclose([to.min(0), to.max(0)], [lowest_goal, highest_goal], atol=1e-3)
    assert np.linalg.norm(at, axis=1).min() == pytest.approx(0.1 * bool(starts), abs=1e-3)


@pytest.mark.parametrize("options", BACKENDS)
@pytest.mark.parametrize("task", STROKES)
def test_a_stroke_ends_where_it_does_in_the_original(task, options):
    starts, actions, steps, ends = map(np.float32, zip(*STROKES[task], strict=True))

    def policy(step, obs):
        return np.resize(actions * (step < steps)[:, None], (WORLDS, 4))

    obs, _ = play(make(task, **options), np.hstack([starts, ends]), policy)
    tolerance = {"Reach": 0.002, "Push": 0.005, "Slide": 0.02}[task]
    np.testing.assert_allclose(obs["achieved_goal"], ends, atol=tolerance)
    fingers = obs["observation"][:, 3:5] if task == "Reach" else obs["observation"][:, 9:11]
    assert not fingers.any()  # though they were asked to open


@pytest.mark.parametrize("options", [*BACKENDS, PLAIN])
def test_the_puck_slides_as_far_as_the_originals_and_bends_as_it_does(options):
    """A puck that slid straight would stop 2 to 16 cm from these."""
    velocities = [(0.4772, 0.1063), (0.2312, -0.2088), (0.8234, 0.4512), (0.7989, 0.1376)]
    travels = [(0.1204, 0.0509, 0), (0.0489, -0.0486, 0), (0.4436, 0.3735, 0), (0.3269, 0.1061, 0)]
    velocities, start = np.resize(np.float32(velocities), (WORLDS, 2)), (1.1, 0.75, 0.42)
    ends = np.add(start, travels)

    def launch(state):
        qvel = state.physics.qvel.at[:, 9:11].set(velocities)
        return state.replace(physics=state.physics.replace(qvel=qvel))

    variations = [(*start, *end) for end in ends]
    still = np.zeros((WORLDS, 4), np.float32)
    obs, _ = play(make("Slide", **options), variations, lambda step, obs: still, launch)
    np.testing.assert_allclose(obs["achieved_goal"], ends, atol=0.01)


@pytest.mark.parametrize("options", BACKENDS)
@pytest.mark.parametrize(
    ("task", "rate"), [("Reach", 1), ("Push", 0.9), ("Slide", 0.75), ("PickAndPlace", 1)]
)
def test_the_experts_succeed_within_an_episode(task, rate, options):
    env = make(task, **options)
    expert = jax.jit(jax.vmap(env.expert))

    def policy(step, obs):
        action = np.array(expert(obs))
        assert np.abs(action).max() <= 1
        return action

    _, info = play(env, variations_of(env, WORLDS), policy)
    assert info["success"].mean() >= rate


def test_reach_starts_with_the_gripper_where_it_is_told_and_pictures_its_goal():
    env, start, goal = make("Reach"), [1.25, 0.85, 0.6], [1.45, 0.62, 0.45]
    obs, state = jax.jit(env.reset_to)(np.float32(start + goal))
    np.testing.assert_allclose(obs["achieved_goal"], start, atol=1e-3)
    np.testing.assert_allclose(jax.jit(env.at_goal)(state).observation[:3], goal, atol=1e-3)
    obs, _ = play(env, [start + goal], lambda step, obs: np.zeros((WORLDS, 4), np.float32))
    np.testing.assert_allclose(obs["achieved_goal"][0], start, atol=0.015)


@pytest.mark.parametrize("task", FIRST)
def test_rewards_and_endings_of_any_goals(task):
    desired = np.full((2, 3, 3), 0.5)
    achieved = np.add(desired, [[0.049, 0, 0], [0, 0, 0.051], [0.3, 0.4, 0]])
    sparse, dense = make(task), make(f"{task}Dense")
    np.testing.assert_array_equal(sparse.compute_reward(achieved, desired, {})[1], [0, -1, -1])
    reward = dense.compute_reward(achieved, desired, {})[1]
    np.testing.assert_allclose(reward, [-0.049, -0.051, -0.5], atol=1e-6)
    for ending in (sparse.compute_terminated, sparse.compute_truncated):
        np.testing.assert_array_equal(
            ending(achieved, desired), np.zeros((2, 3), bool), strict=True
        )
        with pytest.raises(ValueError, match="last axis must have size 3"):
            ending(np.zeros(2), np.zeros(2))


def test_gymnasium_has_the_time_limit_and_the_goal_functions():
    env = gym.make("jaxenvs/FetchPushDense-v4")
    env.reset(seed=0)
    steps = [env.step(np.zeros(4, np.float32)) for _ in range(50)]
    assert [step[3] for step in steps] == [False] * 49 + [True]
    obs, reward, *_, info = steps[-1]
    goals, inner = (obs["achieved_goal"], obs["desired_goal"], info), env.unwrapped
    assert inner.compute_reward(*goals) == pytest.approx(reward)
    assert inner.compute_terminated(*goals) is inner.compute_truncated(*goals) is np.False_

    envs = gym.make_vec("jaxenvs/FetchReach-v4", 2)
    envs.reset(seed=0)
    truncated = [envs.step(np.zeros((2, 4), np.float32))[3].all() for _ in range(50)]
    assert truncated == [False] * 49 + [True]


@pytest.mark.integration
@pytest.mark.parametrize("task", ["Reach", "Slide"])
def test_the_default_camera_shows_the_furthest_goals(task):
    env = make(task)
    variations, reset_to = variations_of(env, 200), jax.jit(env.reset_to)
    for index in (*variations[:, 3:5].argmax(0), *variations[:, 3:5].argmin(0)):
        _, state = reset_to(variations[index])
        red, green, _ = np.int32(env.render(state, None, width=128, height=128)).T
        assert (red - green > 80).any()
