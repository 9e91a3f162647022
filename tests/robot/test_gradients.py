"""Gradients of whole steps. Most of these replace the engine, which is slow to compile."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.core.transforms.derivatives import floats, with_floats
from jaxenvs.metaworld import rewards
from jaxenvs.physics import Report
from jaxenvs.physics.rotations import matrix_to_euler

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY = jax.random.key(0)
ACTION = np.array([0.3, 0.5, -0.2, 0.1], np.float32)


def toy_stepper(scene_index, state, inputs):
    """The first joints follow the hand's target, and a large mass gives a NaN."""
    pull = 0.01 * inputs.mocap_pos[0] * jnp.sqrt(10 - inputs.mass_scale)
    return state.replace(qpos=state.qpos.at[:3].add(pull)), Report(jnp.zeros(2, bool), False)


def with_toy_physics(env_id="MetaWorld/reach-v3", **options):
    env, params = jaxenvs.make(env_id, backend="mjx", **options)
    getattr(env, "unwrapped", env)._stepper = toy_stepper
    return env, params, env.reset(KEY, params)[1]


@pytest.fixture(scope="module")
def reach():
    return with_toy_physics()


def rewards_of(env, params, state, actions):
    def step(state, action):
        return env.step(KEY, state, action, params)[1:3]

    return jax.lax.scan(step, state, actions)[1]


@pytest.mark.parametrize("options", [{}, {"frame_stack": 2}])
def test_no_gradient_crosses_an_autoreset(options):
    env, params, state = with_toy_physics(**options)
    params, actions = params.replace(max_steps_in_episode=2), np.tile(ACTION, (4, 1))
    jacobian = jax.jit(jax.jacrev(lambda x: rewards_of(env, params, state, x)))(actions)
    depends = np.abs(jacobian).sum(-1) > 0
    np.testing.assert_array_equal(depends, np.kron(np.eye(2), np.tri(2)))


def test_a_pinned_start_gets_no_gradient_from_a_later_episode(reach):
    env, params, state = reach
    params = params.replace(max_steps_in_episode=1)

    def both_rewards(variation):
        return rewards_of(env, params, env.reset_to(variation, params)[1], np.tile(ACTION, (2, 1)))

    first, second = jax.jit(jax.jacfwd(both_rewards))(state.variation)
    assert first.any() and not second.any()


def test_a_diverged_world_has_no_gradient_and_spoils_no_other(reach):
    env, params, state = reach

    def total(shared, mass, action):
        own = params.replace(object_mass_scale=mass)
        obs, _, reward, _, info = env.step_env(KEY, state, shared * action, own)
        return reward + obs.sum(), info["diverged"]

    def batch(*args):
        totals, diverged = jax.vmap(total, (None, 0, 0))(*args)
        return totals.sum(), diverged

    masses, actions = np.float32([1, 20, -1, 1]), np.tile(ACTION, (4, 1))
    actions[3, 0] = np.inf
    gradient = jax.jit(jax.grad(batch, (0, 1, 2), has_aux=True))
    (_, by_mass, by_action), diverged = gradient(1.0, masses, actions)
    assert diverged.tolist() == [False, True, True, True]
    assert by_mass[0] != 0 and not by_mass[1:].any() and not by_action[1:].any()
    actions[3, 0] = 0
    masses[3] = 20
    shared = gradient(1.0, masses, actions)[0][0]
    np.testing.assert_allclose(shared, by_action[0] @ ACTION, rtol=1e-5)


def test_a_backward_pass_keeps_about_one_state_a_step(reach):
    env, params, state = reach

    def kept_bytes(steps):
        def pullback(state, actions):
            return jax.vjp(lambda x: rewards_of(env, params, state, x), actions)[1]

        kept = jax.eval_shape(pullback, state, np.zeros((steps, 4), np.float32))
        return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(kept))

    state_bytes = sum(x.nbytes for x in jax.tree.leaves(state))
    assert 0.3 < (kept_bytes(3) - kept_bytes(2)) / state_bytes < 2


@pytest.mark.integration
def test_a_gradient_keeps_no_environment_alive():
    env, params, state = with_toy_physics()
    jax.eval_shape(jax.grad(lambda x: env.step(KEY, state, x, params)[2]), ACTION)  # noqa: F821
    reference = weakref.ref(env)
    del env
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("env_id", ["FetchPickAndPlace-v2", "FetchRearrangement1-v1"])
def test_a_fetch_object_exactly_at_its_goal_has_a_finite_gradient(env_id):
    env, _ = jaxenvs.make(env_id, backend="native", reward_type="dense")
    goal = jnp.array([1.2, 0.7, 0.4])
    np.testing.assert_array_equal(jax.grad(env.compute_reward)(goal, goal), 0)


def test_reward_terms_and_angles_have_finite_gradients_where_they_have_no_slope():
    np.testing.assert_array_equal(jax.grad(rewards.distance)(jnp.ones(3), np.ones(3)), 0)
    assert jax.grad(rewards.both, (0, 1))(1e-30, 0.0) == (0, 1)
    np.testing.assert_allclose(jax.grad(rewards.both, (0, 1))(0.5, 0.25), [0.16, 0.64], 1e-6)
    for matrix in ([[0, 0, 1], [0, 1, 0], [-1, 0, 0]], [[1, 0, 0], [0, 0, -1], [0, 1, 0]]):
        assert np.isfinite(jax.jacrev(matrix_to_euler)(np.float32(matrix))).all()


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ({"backend": "native"}, 'The backend "native"'),
        ({"backend": "auto", "tuned": False}, 'The backend "native"'),
        pytest.param({"backend": "mjx", "tuned": False}, "tuned=False", marks=pytest.mark.slow),
        pytest.param({"backend": "warp"}, 'The backend "warp"', marks=pytest.mark.slow),
    ],
)
def test_other_backends_name_the_one_with_gradients(options, culprit):
    env, params = jaxenvs.make("MetaWorld/reach-v3", **options)
    state = env.reset(KEY, params)[1]
    for step in (env.step_env, env.step):
        for derivative in (jax.grad, jax.jacfwd):
            with pytest.raises(TypeError, match=f'{culprit} cannot be .* backend="mjx"'):
                derivative(lambda action, step=step: step(KEY, state, action, params)[2])(ACTION)


def test_a_policy_gradient_needs_no_derivative_of_the_physics_or_of_pictures():
    env, params = jaxenvs.make("MetaWorld/reach-v3", backend="native")
    state = env.reset(KEY, params)[1]

    def loss(weight):
        def step(state, _):
            seen = env.render(state, params, width=8, height=8).mean()
            action = jax.lax.stop_gradient(weight * ACTION)
            return env.step(KEY, state, action, params)[1], weight * seen

        return jax.lax.scan(step, state, length=2)[1].sum()

    assert jax.eval_shape(jax.grad(loss), 1.0).shape == ()


def test_pictures_refuse_to_be_differentiated(reach):
    env, params, state = reach

    def brightness(qpos):
        moved = state.replace(physics=state.physics.replace(qpos=qpos))
        return env.render(moved, params, width=8, height=8).mean()

    with pytest.raises(TypeError, match=r"Pictures cannot be differentiated.*stop_gradient"):
        jax.grad(brightness)(state.physics.qpos)


@pytest.mark.slow
@pytest.mark.parametrize("env_id", ["MetaWorld/MT10", "FetchPickAndPlace-v2", "FetchSlide-v4"])
def test_every_result_has_a_finite_gradient_at_rest(env_id):
    env, params = jaxenvs.make(env_id, backend="mjx")

    def total(values, state):
        state, action = with_floats((state, ACTION), values)
        return sum(x.sum() for x in floats(env.step_env(KEY, state, action, params)))

    def gradient(key):
        state = env.reset(key, params)[1]
        return jax.grad(total)(floats((state, 0 * ACTION)), state)

    found = jax.jit(jax.vmap(gradient))(jax.random.split(KEY, 64))
    assert all(np.isfinite(x).all() for x in found)
    assert found[-1].any(1).all()
