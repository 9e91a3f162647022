"""`control="pose"` and `control="joints"`, on both robots."""

from functools import partial

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jaxenvs
from jaxenvs import adapters

KEY = jax.random.key(0)
SAWYER, FETCH = "MetaWorld/pick-place-v3", "FetchPickAndPlace-v4"
slow = partial(pytest.param, marks=pytest.mark.slow)
pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("quick_compiles")]


def after(env, params, *stretches):
    """The state after each action has been held for its number of steps."""
    state, step = env.reset(KEY, params)[1], jax.jit(env.step_env)
    for action, steps in stretches:
        for _ in range(steps):
            _, state, _, _, info = step(KEY, state, np.float32(action), params)
            assert not info["diverged"]
    return state


def turn_of(env, state):
    return Rotation.from_quat(env.locate(state, "hand")[3:], scalar_first=True)


def flat(obs):
    return obs["observation"] if isinstance(obs, dict) else obs


@pytest.mark.slow
@pytest.mark.parametrize("env_id", [SAWYER, FETCH])
def test_pose_without_turns_is_position(env_id):
    def play(control):
        env, params = jaxenvs.make(env_id, control=control, backend="native")
        return jaxenvs.rollout(env, params, lambda key, obs: env.expert(obs), KEY, 2, 40)

    plain, posed = play("position"), play("pose")
    assert posed.action.shape[-1] == 7 and not posed.action[..., 3:6].any()
    np.testing.assert_allclose(flat(posed.obs)[..., :-4], flat(plain.obs), atol=2e-4)
    np.testing.assert_allclose(posed.reward, plain.reward, atol=1e-2)


@pytest.mark.parametrize(("env_id", "per_action"), [slow(SAWYER, 0.05), (FETCH, 0.15)])
def test_a_turn_is_about_the_global_axes_and_is_held(env_id, per_action):
    env, params = jaxenvs.make(env_id, control="pose")
    still, size = (np.zeros(7), 60), 0.4 / (10 * per_action)
    down = turn_of(env, after(env, params, still))
    for axis in np.eye(3):
        state = after(env, params, (np.r_[0, 0, 0, size * axis, 0], 10), still)
        turned = (turn_of(env, state) * down.inv()).as_rotvec()
        np.testing.assert_allclose(turned, 0.4 * axis, atol=0.03)
    quat = flat(env.get_obs(state))[-4:]
    np.testing.assert_allclose(quat, env.locate(state, "hand")[3:], atol=1e-6)


@pytest.mark.parametrize(("env_id", "per_action"), [(SAWYER, 0.03), slow(FETCH, 0.08)])
def test_each_joint_goes_where_it_is_sent_and_the_others_stay(env_id, per_action):
    env, params = jaxenvs.make(env_id, control="joints")
    start = env.locate(env.reset(KEY, params)[1], "joints")
    for joint in np.eye(7):
        state = after(env, params, (np.r_[-0.2 * joint, 0], 10), (np.zeros(8), 60))
        np.testing.assert_allclose(
            env.locate(state, "joints"), start - 2 * per_action * joint, atol=1e-3
        )
    seen = flat(env.get_obs(state))
    np.testing.assert_allclose(seen[-14:], np.r_[state.physics.qpos[:7], state.physics.qvel[:7]])
    np.testing.assert_array_equal(env.proprioception(state)[-18:], seen[-18:])
    assert env.proprioception(state).shape == (env.proprioception_size,)


@pytest.mark.parametrize(
    ("env_id", "control"),
    [(SAWYER, "pose"), (FETCH, "joints"), slow(SAWYER, "joints"), slow(FETCH, "pose")],
)
def test_experts_solve_the_task_and_rough_play_is_sound(env_id, control):
    env, params = jaxenvs.make(env_id, control=control)

    @jax.tree_util.Partial
    def policy(key, obs, held):
        """Half of the worlds keep one random action, which drives the arm into things."""
        rough = jax.random.uniform(key, (env.num_actions,), minval=-1)
        held = jnp.where(held.any(), held, rough.at[0].set(jnp.sign(rough[0])))
        return jnp.where(held[0] > 0, env.expert(obs), held), held

    blank = np.zeros(env.num_actions, np.float32)
    steps = min(params.max_steps_in_episode, 200)
    run = jaxenvs.rollout(env, params, policy, KEY, 64, steps - 1, memory=blank)
    is_expert = run.end[2][:, 0] > 0
    assert run.info["success"].max(0)[is_expert].mean() > 0.85
    assert not run.info["diverged"].any()
    assert jax.vmap(env.observation_space(params).contains)(run.end[0]).all()


@pytest.mark.parametrize(
    "backend",
    [{}, *map(slow, [{"fused": False}, {"backend": "mjx", "tuned": False}, {"backend": "warp"}])],
    ids=str,
)
@pytest.mark.parametrize(
    ("env_id", "control"),
    [(SAWYER, "joints"), (FETCH, "pose"), slow(SAWYER, "pose"), slow(FETCH, "joints")],
)
def test_backends_agree_with_the_c_engine(env_id, control, backend):
    def hand(**options):
        env, params = jaxenvs.make(env_id, control=control, **options)
        action = np.linspace(0.4, -0.3, env.num_actions) * (-1) ** np.arange(env.num_actions)
        return env.locate(after(env, params, (0.5 * action, 12)), "hand")

    np.testing.assert_allclose(hand(**backend), hand(backend="native"), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("control", ["pose", "joints"])
def test_an_action_has_a_gradient(control):
    env, params = jaxenvs.make("MetaWorld/reach-v3", control=control)
    state = env.reset(KEY, params)[1]

    @jax.jit
    def tilt(action):
        def step(state, _):
            obs, state, *_ = env.step_env(KEY, state, action, params)
            return state, obs[40]

        return jax.lax.scan(step, state, length=4)[1][-1]

    zeros, nudges = np.zeros(env.num_actions, np.float32), 0.1 * np.eye(env.num_actions)
    differences = [(tilt(zeros + x) - tilt(zeros - x)) / 0.2 for x in np.float32(nudges)]
    assert np.abs(differences).max() > 0.01
    np.testing.assert_allclose(jax.grad(tilt)(zeros), differences, atol=1e-3)


def test_gymnasium_takes_the_option():
    env = gymnasium.make("jaxenvs/pick-place-v3", control="joints")
    env.reset(seed=0)
    action = np.full(8, 0.5, np.float32)
    saved = env.unwrapped.get_state()
    obs = env.step(action)[0]
    assert env.action_space.shape == (8,) and obs.shape == (57,) and obs in env.observation_space
    env.unwrapped.set_state(saved)
    np.testing.assert_array_equal(env.step(action)[0], obs)


@pytest.mark.slow
def test_so_do_the_vector_adapters():
    envs = gymnasium.make_vec(FETCH, 2, control="pose", backend="native")
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[0]["observation"].shape == (2, 29)
    assert adapters.Gym3Env(SAWYER, 2, control="pose", backend="native").ac_space.shape == (7,)


def test_what_cannot_work_is_refused():
    with pytest.raises(ValueError, match=r"control.*'pose'"):
        jaxenvs.make(SAWYER, control="poses")
    with pytest.raises(ValueError, match="assist_reach"):
        jaxenvs.make("FetchRearrangement1-v1", control="joints", assist_reach=True)
    env, params = jaxenvs.make(SAWYER, control="pose")
    with pytest.raises(ValueError, match=r"shape \(7,\), not \(4,\)"):
        jax.eval_shape(env.step, KEY, jax.eval_shape(env.reset, KEY, params)[1], np.ones(4), params)
