"""Rewards, endings, the assisted reach and the observation's layout."""

import functools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs.fetch import Rearrangement
from jaxenvs.fetch.assist import assist
from jaxenvs.fetch.observation import Observation, observe
from jaxenvs.fetch.scene import REARRANGEMENT_SETTING, TIMESTEP, build_scene
from jaxenvs.robot import RobotOptions

KEY = jax.random.key(0)
HEIGHT = 0.4249
STARTS = np.float32([[1.115, 0.565, HEIGHT], [1.255, 0.865, HEIGHT]])
GOALS = np.float32([[1.415, 0.565, HEIGHT], [1.255, 0.705, HEIGHT]])
STILL = [0, 0, 0, 0]

pytestmark = pytest.mark.usefixtures("quick_compiles")


def make(env_id="FetchRearrangement2-v1", **options):
    return jaxenvs.make(env_id, **options)[0]


@functools.cache
def stepper(**options):
    env = make(**options)
    return env, jax.jit(env.step_env)


def play(action, steps, starts=STARTS, prepare=lambda state: state, **options):
    """The last observation, reward, ending and info of `steps` steps, or of an earlier ending."""
    env, step = stepper(**options)
    state = prepare(env.reset_to(np.ravel([starts, GOALS]))[1])
    for _ in range(steps):
        obs, state, reward, terminated, info = step(KEY, state, np.float32(action), None)
        if terminated:
            break
    assert reward == env.compute_reward(obs["achieved_goal"], obs["desired_goal"], info)
    return Observation.of(obs["observation"]), reward, terminated, info


def test_the_observation_is_what_mujoco_reports_after_a_step():
    env = make("FetchRearrangement3-v1")
    _, model = build_scene(env.objects, REARRANGEMENT_SETTING, RobotOptions())
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    data.qpos, data.qvel = rng.uniform(-1, 1, model.nq), rng.uniform(-1, 1, model.nv)
    mujoco.mj_normalizeQuat(model, data.qpos)
    mujoco.mj_forward(model, data)
    mujoco.mj_integratePos(model, data.qpos, data.qvel, TIMESTEP)  # poses now lag by a substep

    def motion(kind, index):
        spin_and_velocity = np.zeros(6)
        mujoco.mj_objectVelocity(model, data, kind, index, spin_and_velocity, False)
        return 0.04 * spin_and_velocity

    physics = env.reset(KEY)[1].physics.replace(qpos=data.qpos, qvel=data.qvel)
    vector = np.asarray(jax.jit(lambda x: observe(model, x, TIMESTEP).vector())(physics))
    bodies = [data.body(f"object{i}") for i in range(3)]
    grip, positions = data.site("grip").xpos, np.array([body.xpos for body in bodies])
    grip_velocity = motion(mujoco.mjtObj.mjOBJ_SITE, data.site("grip").id)[3:]
    motions = np.array([motion(mujoco.mjtObj.mjOBJ_BODY, body.id) for body in bodies])
    angles = vector[23:32]
    expected = [grip, positions, positions - grip, data.qpos[7:9], angles]
    expected += [motions[:, 3:] - grip_velocity, motions[:, :3], grip_velocity]
    expected += [0.04 * data.qvel[7:9]]
    np.testing.assert_allclose(vector, np.concatenate(expected, axis=None), atol=1e-5)
    for body, euler in zip(bodies, angles.reshape(3, 3), strict=True):
        quat = np.zeros(4)
        mujoco.mju_euler2Quat(quat, euler.astype(float), "xyz")
        assert abs(quat @ body.xquat) == pytest.approx(1, abs=1e-6)


def test_rewards_count_and_sum_distances_in_the_plane():
    offsets = np.float32([[0.029, 0, 0.2, 0, 0.031, 0], [0, 0, 0, 0.012, 0.016, 0], [1] * 6])
    achieved, desired = GOALS.ravel() + offsets, GOALS.ravel()
    np.testing.assert_array_equal(make().compute_reward(achieved, desired, None), [1, 2, 0])
    dense = make("FetchRearrangement2Dense-v1").compute_reward(achieved, desired, None)
    np.testing.assert_allclose(dense, [-0.06, -0.02, -(8**0.5)], atol=1e-6)


@pytest.mark.parametrize("env_id", ["FetchPickAndPlace-v2", "FetchRearrangement2Dense-v1"])
@pytest.mark.parametrize("batch", [(), (0,), (5,), (2, 3, 4)])
def test_compute_reward_takes_any_batch(env_id, batch):
    env = make(env_id)
    goals = np.ones((*batch, 3 * len(env.objects)))
    for info in (None, {}, np.full(batch, {})):
        reward = env.compute_reward(goals, goals, info)
        assert (reward.shape, reward.dtype) == (batch, np.float32) and not reward.any()


def test_relabelled_steps_keep_the_penalty_for_leaving():
    goals = np.tile(GOALS.ravel(), (2, 1))
    for info in ({"left_workspace": np.array([False, True])}, [{}, {"left_workspace": True}]):
        np.testing.assert_array_equal(make().compute_reward(goals, goals, info), [2, -50])
        np.testing.assert_array_equal(make().compute_terminated(goals, goals, info), [False, True])
        np.testing.assert_array_equal(make().compute_truncated(goals, goals, info), [False, False])


@pytest.mark.parametrize(
    ("count", "instruction"),
    [
        (1, "Move the red cube to its goal on the table."),
        (3, "Move the red cube, the cyan cube and the blue sphere to their goals on the table."),
    ],
)
def test_the_instruction_names_the_objects(count, instruction):
    env = make(f"FetchRearrangement{count}-v1")
    assert (env.task_names, env.task_descriptions) == ((env.name,), (instruction,))


def test_success_needs_every_object():
    _, reward, _, info = play(STILL, 1, [GOALS[0], STARTS[1]])
    assert (reward, info["objects_placed"], info["success"], info["is_success"]) == (1, 1, 0, 0)
    _, reward, terminated, info = play(STILL, 1, GOALS)
    assert (reward, terminated, info["success"], info["is_success"]) == (2, False, 1, 1)


def test_the_gripper_leaving_ends_the_episode():
    for action, axis, limit in [([1, 0, 0, 0], 0, 1.45), ([0, 0, 1, 0], 2, 0.7)]:
        seen, reward, terminated, info = play(action, 20)
        assert (reward, terminated, info["left_workspace"]) == (-50, True, True)
        assert limit < seen.grip[axis] < limit + 0.04


def test_a_falling_object_ends_the_episode():
    seen, reward, terminated, _ = play(STILL, 20, [STARTS[0], (1.3, 1.15, HEIGHT)])
    assert (reward, terminated) == (-50, True) and 0.3 < seen.objects[1, 2] < 0.4


def test_objects_collide():
    def roll(state):
        qvel = state.physics.qvel.at[16].set(-1)  # the sphere, towards the cube
        return state.replace(physics=state.physics.replace(qvel=qvel))

    seen, *_ = play(STILL, 10, [STARTS[0], STARTS[0] + (0, 0.07, 0)], roll)
    assert seen.objects[0, 1] < STARTS[0, 1] - 0.003
    assert seen.objects[1, 1] - seen.objects[0, 1] > 0.049


def custom_reward(achieved, desired, info):
    return 10 + info["objects_placed"] + 0 * achieved[..., 0]


UNUSUAL = {"assist_reach": True, "end_outside_workspace": False, "reward_fn": custom_reward}


def test_the_ending_can_be_turned_off_and_the_reward_replaced():
    seen, reward, terminated, _ = play(STILL, 20, [GOALS[0], (1.3, 1.15, HEIGHT)], **UNUSUAL)
    assert (reward, terminated) == (11, False)
    assert seen.objects[1, 2] == pytest.approx(0.025, abs=0.005)


def test_a_subclass_can_override_the_reward():
    class Shaped(Rearrangement):
        def compute_reward(self, achieved_goal, desired_goal, info=None):
            return 7.0

    env = Shaped(n_object=1)
    reward = jax.jit(lambda: env.step_env(KEY, env.reset(KEY)[1], jnp.zeros(4), None)[2])()
    assert reward == 7


def test_assist_reach_is_off_by_default():
    open_fingers, starts = [0, 0, 0, 1], [(1.115, 0.75, HEIGHT), STARTS[1]]
    alone, assisted = (play(open_fingers, 40, starts, **each)[0] for each in ({}, UNUSUAL))
    assert np.abs(alone.objects_from_grip[0]).max() > 0.2
    assert np.abs(assisted.objects_from_grip[0]).max() < 0.031


@pytest.mark.parametrize(
    ("offset", "to_goal", "queue", "action", "next_queue"),
    [
        ((0.1, -0.1, -0.1), 0.1, (1, 0), (0.4, -0.4, -0.2, -0.8), (1, 0)),
        ((0.02, 0.1, 0.0), 0.1, (1, 0), (0.0, 0.4, 0.0, -0.8), (1, 0)),
        ((0.02, 0.02, 0.02), 0.1, (1, 0), (0.5, 0.6, 0.7, -0.8), (1, 0)),
        ((0.0, 0.0, 0.0), 0.02, (1, 0), (0.0, 0.0, 1.0, 0.01), (0, -1)),
        ((0.1, 0.1, 0.1), 0.02, (-1, -1), (0.5, 0.6, 0.7, -0.8), (-1, -1)),
    ],
)
def test_the_assisted_action(offset, to_goal, queue, action, next_queue):
    seen = Observation.of(jnp.zeros(40))._replace(objects_from_grip=jnp.array([(9, 9, 9), offset]))
    goals = jnp.array([(9, 9, 9), (to_goal, 0, 0)])
    taken, left = assist(jnp.array([0.5, 0.6, 0.7, -0.8]), seen, goals, jnp.array(queue), 0.03)
    np.testing.assert_allclose(taken, action)
    assert tuple(left) == next_queue


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_object": 5}, "1, 2, 3, 4, 6"),
        ({"reward_type": "shaped"}, "'sparse', 'dense'"),
        ({"reward_fn": "dense"}, "must be a function"),
        ({"fix_goal": [1, 2, 3]}, "6 finite numbers"),
        ({"fix_goal": [np.nan] * 6}, "6 finite numbers"),
        ({"fix_goal": "yes"}, "6 finite numbers"),
        ({"assist_reach": "no"}, "assist_reach"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(**options)


def test_bad_shapes_are_named():
    with pytest.raises(ValueError, match="last axis must have size 6"):
        make().compute_reward(np.zeros((6, 3)), np.zeros((6, 3)))
    with pytest.raises(ValueError, match=r"variation must have shape \(12,\)"):
        make().reset_to(np.zeros(6))
