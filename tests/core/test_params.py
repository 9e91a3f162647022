"""Params that differ between worlds, and bad ones, at every way in."""

from functools import cache

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from gymnax.environments import environment

import jaxenvs
from jaxenvs import metaworld
from jaxenvs.core.params import world_axes

pytestmark = pytest.mark.usefixtures("quick_compiles")

KEY = jax.random.key(0)
MIX, FETCH, GORIGHT = "MetaWorld/custom", "FetchPickAndPlace-v2", "GoRight-v0"
OPTIONS = {MIX: {"tasks": ("pick-place-v3", "door-open-v3")}}
SCALES = ("object_mass_scale", "object_friction_scale")
BAD_VALUES = [
    *((env_id, name, x) for env_id in (MIX, FETCH) for name in SCALES for x in (0, -1.0, np.inf)),
    *((env_id, "max_steps_in_episode", 0) for env_id in (MIX, FETCH, GORIGHT)),
    (FETCH, "object_mass_scale", np.nan),
    *((MIX, "task_id", x) for x in (2, -2, 0.5)),
    (MIX, "goal_id", 50),
]


@cache
def make(env_id):
    return jaxenvs.make(env_id, **OPTIONS.get(env_id, {}))


def numbers_in(params):
    return {name: x for name, x in vars(params).items() if name != "randomise"}


def ways_in(env):
    """Calls that take params. Each must raise before it looks at the state."""
    action = np.zeros(env.action_space().shape)
    yield lambda params: env.reset(KEY, params)
    yield lambda params: env.step(KEY, None, action, params)
    yield lambda params: env.step_env(KEY, None, action, params)
    yield lambda params: jaxenvs.rollout(env, params, None, KEY, 4, 1)
    if hasattr(env, "reset_to"):
        yield lambda params: env.reset_to(np.zeros(env.variation_size), params)
        yield lambda params: env.sample_variation(KEY, params)
    if isinstance(env, metaworld.MetaWorld):
        yield lambda params: metaworld.evaluate(env, params, lambda *_: action, KEY)


@pytest.mark.parametrize(("env_id", "name", "value"), BAD_VALUES)
def test_a_bad_value_is_refused_at_every_way_in(env_id, name, value):
    env, params = make(env_id)
    for call in ways_in(env):
        with pytest.raises(ValueError, match=f"params.{name} must be .*, not {value}"):
            call(params.replace(**{name: value}))
    with pytest.raises(ValueError, match=f"params.{name} must be"):
        jaxenvs.rollout(env, params.replace(**{name: jnp.array([1, value])}), None, KEY, 2, 1)


@pytest.mark.parametrize("env_id", [MIX, FETCH, GORIGHT])
@pytest.mark.parametrize("value", [np.ones(3), np.ones((4, 1)), np.ones(1), [1] * 4, "1", None])
def test_other_shapes_and_types_are_refused(env_id, value):
    env, params = make(env_id)
    for name in numbers_in(params).keys() - ({"distance_threshold"} if value is None else set()):
        for call in ways_in(env):
            with pytest.raises((ValueError, TypeError), match=f"params.{name} must"):
                call(params.replace(**{name: value}))


def test_another_familys_params_are_refused():
    with pytest.raises(TypeError, match=r"GoRightParams .* no 'object_mass_scale'"):
        make(FETCH)[0].reset(KEY, make(GORIGHT)[1])


@cache
def traced_rollout(env_id):
    """Four worlds under the expert, with params that `jit` hides."""
    env = make(env_id)[0]

    def policy(key, obs):
        return env.expert(obs, 0) if env_id == MIX else env.expert(obs)

    def run(params):
        return jaxenvs.rollout(env, params, None if env_id == GORIGHT else policy, KEY, 4, 70)

    compiled = jax.jit(run)

    def with_params(**changes):
        params = make(env_id)[1].replace(**changes)
        kinds = {name: np.int32 if name == "goal_id" else np.float32 for name in vars(params)}
        arrays = {name: np.full(4, x, kinds[name]) for name, x in numbers_in(params).items()}
        return jax.device_get(compiled(params.replace(**arrays)))

    return with_params


@pytest.mark.parametrize(("env_id", "name", "value"), BAD_VALUES)
def test_a_traced_bad_value_sets_diverged_in_its_world(env_id, name, value):
    good = getattr(make(env_id)[1], name)
    steps = traced_rollout(env_id)(**{name: [good, value, good, good]})
    assert (steps.info["diverged"] == [False, True, False, False]).all()
    assert steps.truncated[:, 1].all()


def test_each_world_of_a_rollout_gets_its_own_value():
    masses = [1, 1000, 1, 1000]
    sawyer = traced_rollout(MIX)(object_mass_scale=masses, task_id=0, goal_id=1)
    assert (sawyer.obs[:, :, 6].max(0) > 0.04).tolist() == [True, False, True, False]
    usual, heavy = (traced_rollout(FETCH)(object_mass_scale=x).obs for x in (1, masses))
    same = (usual["achieved_goal"] == heavy["achieved_goal"]).all((0, 2))
    assert same.tolist() == [True, False, True, False]
    assert traced_rollout(MIX)(task_id=[1, 0, 0, 1]).info["task_id"][-1].tolist() == [1, 0, 0, 1]


def test_a_reset_with_a_traced_bad_value_diverges_at_its_first_step():
    env, params = make(MIX)

    def first_step(task_id):
        state = env.reset(KEY, params.replace(task_id=task_id))[1]
        return env.step_env(KEY, state, jnp.zeros(4), params)[-1]["diverged"]

    assert jax.jit(jax.vmap(first_step))(jnp.array([1, 5])).tolist() == [False, True]


def test_an_expert_is_not_swapped_for_the_nearest_one():
    env, obs = make(MIX)[0], np.zeros(39, np.float32)
    for task_id in (2, -1):
        with pytest.raises(ValueError, match="task_id must be from 0 to 1"):
            env.expert(obs, task_id)
    actions = jax.jit(jax.vmap(env.expert, (None, 0)))(obs, jnp.array([1, 2]))
    assert np.isnan(actions).all(1).tolist() == [False, True]


def test_a_rollout_maps_any_gymnax_environments_params():
    env, params = gymnax.make("Pendulum-v1")
    params = params.replace(max_steps_in_episode=jnp.array([2, 3]))
    assert jaxenvs.rollout(env, params, None, KEY, 2, 6).truncated.sum(0).tolist() == [3, 2]


def test_an_array_that_is_as_long_as_the_batch_by_default_is_shared():
    @struct.dataclass
    class Params(environment.EnvParams):
        odds: tuple = ()

    class Bandit(environment.Environment):
        default_params = Params(odds=np.ones(2))

    assert world_axes(Bandit(), Params(odds=np.ones(2)), 2).odds is None
    assert world_axes(Bandit(), Params(odds=np.ones((2, 2))), 2).odds == 0


@pytest.mark.parametrize("limit", [np.int64(2**32 + 5), 2**31, np.array([3, 2**32 + 5])])
@pytest.mark.parametrize("env_id", ["GoRight-v0", "FetchReach-v4", "Household/PickupPotato-v0"])
def test_a_number_that_jit_would_cut_is_refused(env_id, limit):
    _, params = jaxenvs.make(env_id)
    with pytest.raises(ValueError, match="max_steps_in_episode can be at most 2147483647"):
        params.replace(max_steps_in_episode=limit)
