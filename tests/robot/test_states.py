"""Observations follow the state, and a start goes with its task."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld.names import MT50
from jaxenvs.wrappers import ImageObservation

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY, ACTION = jax.random.key(0), np.full(4, 0.5, np.float32)


def with_object_moved(state, shift=0.05):
    qpos = state.physics.qpos
    return state.replace(physics=state.physics.replace(qpos=qpos.at[-7].add(shift)))


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize("env_id", ["MetaWorld/pick-place-v3", "FetchPickAndPlace-v2"])
def test_the_observation_follows_an_edit_and_nothing_else(env_id, steps):
    env, params = jaxenvs.make(env_id)
    obs, state = env.reset(KEY, params)
    for _ in range(steps):
        obs, state, *_ = env.step(KEY, state, ACTION, params)
    np.testing.assert_equal(jax.device_get(env.get_obs(state)), jax.device_get(obs))

    def object_and_goal(state):
        obs = env.get_obs(state)
        if isinstance(obs, dict):
            return jnp.array([obs["achieved_goal"][0], obs["desired_goal"][0]])
        return obs[np.array([4, 36])]

    other_goal = state.replace(variation=state.variation.at[3].multiply(0.5))
    before = object_and_goal(state)
    np.testing.assert_allclose(
        object_and_goal(with_object_moved(state)) - before, [0.05, 0], atol=1e-5
    )
    np.testing.assert_allclose(object_and_goal(other_goal) / before, [1, 0.5], atol=1e-4)
    assert jax.grad(lambda x: object_and_goal(with_object_moved(state, x))[0])(0.0) == 1
    turned = state.replace(physics=state.physics.replace(qpos=state.physics.qpos.at[0].add(0.1)))
    assert jnp.abs(env.proprioception(turned) - env.proprioception(state)).max() > 0.03


def test_a_stack_of_frames_ends_with_the_edited_state():
    env, params = jaxenvs.make("MetaWorld/pick-place-v3", frame_stack=2)
    obs, state = env.reset(KEY, params)
    edited = jax.tree.map(
        lambda x: with_object_moved(x) if hasattr(x, "physics") else x,
        state,
        is_leaf=lambda x: hasattr(x, "physics"),
    )
    np.testing.assert_allclose((env.get_obs(edited) - obs)[np.array([4, 43])], [0, 0.05], atol=1e-6)


@pytest.mark.integration
def test_the_goals_picture_follows_the_goal():
    env = ImageObservation(jaxenvs.make("FetchPickAndPlace-v2")[0], 32)
    (first, state), (second, other) = (env.reset(jax.random.key(seed)) for seed in (0, 1))
    edited = env.get_obs(state.replace(env_state=other.env_state))["img_desired_goal"]
    assert (edited != second["img_desired_goal"]).mean() < 0.002
    assert (edited != first["img_desired_goal"]).mean() > 0.002


@pytest.mark.integration
def test_every_task_is_solved_at_its_goal_and_observed_as_it_started():
    env, params = jaxenvs.make("MetaWorld/MT50")
    reset = jax.vmap(lambda key, task: env.reset(key, params.replace(task_id=task)))
    obs, states = reset(jax.random.split(KEY, 50), jnp.arange(50))
    np.testing.assert_array_equal(jax.vmap(env.get_obs)(states), obs)
    solved = jax.jit(jax.vmap(env.at_goal))(states)
    seen = jax.vmap(env.get_obs)(solved)
    is_moved = jnp.abs(seen - obs)[:, :18].max(1) > 0.02
    # The original's first observation of window-close shows the window shut already.
    assert [MT50[task] for task in np.flatnonzero(~is_moved)] == ["window-close-v3"]
    for task, (name, stage) in enumerate(zip(MT50, env._stages, strict=True)):
        own = jax.tree.map(lambda x, task=task: np.asarray(x[task]), solved)
        moment = stage.moment(own.variation, own.physics.qpos, own.mocap_pos)
        moment.action, moment.memory = jnp.ones(4), jnp.zeros(stage.task.memory_size)
        moment.touching = jnp.array(True)
        outcome = stage.outcome(moment, "v2")
        if name.startswith("stick"):  # whose success also needs the stick in hand
            assert outcome.obj_to_target <= stage.task.success_radius, name
        else:
            assert outcome.success, name


@pytest.fixture(scope="module")
def mix():
    return {"tasks": ["reach-v3", "push-v3", "door-open-v3"]}


def test_a_sampled_start_goes_with_the_task_that_its_key_draws(mix):
    env, params = jaxenvs.make("MetaWorld/custom", **mix)
    keys = jax.random.split(KEY, 24)
    obs, states = jax.vmap(env.reset)(keys)
    variations = jax.vmap(env.sample_variation)(keys)
    pinned_obs, pinned = jax.vmap(lambda x, key: env.reset_to(x, params, key=key))(variations, keys)
    assert set(pinned.task_id.tolist()) == {0, 1, 2}
    np.testing.assert_array_equal(pinned.task_id, states.task_id)
    np.testing.assert_allclose(pinned_obs, obs, atol=1e-6)
    # These tasks share no start, so another key, or none, still finds the task.
    for options in ({}, {"key": jax.random.key(7)}):
        _, found = jax.vmap(lambda x, options=options: env.reset_to(x, **options))(variations)
        np.testing.assert_array_equal(found.task_id, states.task_id)


def test_a_start_is_sampled_under_the_options_params(mix):
    env, params = jaxenvs.make("MetaWorld/custom", **mix, **{"params.task_id": 2})
    drawn = env.sample_variation(KEY)
    np.testing.assert_array_equal(drawn, env.reset(KEY, params)[1].env_state.variation)
    assert env.checked_params(None).task_id == 2


def test_a_goal_may_be_named_by_a_whole_float(mix):
    env, params = jaxenvs.make("MetaWorld/custom", **mix)
    _, state = env.reset(KEY, params.replace(task_id=1.0, goal_id=3.0))
    np.testing.assert_allclose(state.variation, env.goal_sets[1, 3], atol=1e-6)


def test_a_batch_of_no_worlds_is_refused():
    env, _ = jaxenvs.make("MetaWorld/pick-place-v3")
    keys = jax.random.split(KEY, 0)
    with pytest.raises(ValueError, match="one world or more"):
        jax.vmap(env.step)(keys, jax.vmap(env.reset)(keys)[1], jnp.zeros((0, 4)))
