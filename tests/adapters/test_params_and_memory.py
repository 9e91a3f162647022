"""Every adapter and wrapper checks the params that it is given, and is freed when it is dropped."""

import gc
import weakref

import jax
import numpy as np
import pytest
from gymnax.wrappers import LogWrapper

import jaxenvs
from jaxenvs import adapters
from jaxenvs.wrappers import FlattenObservation, FrameStack, ImageObservation
from tests.adapters.support import client

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    "name",
    [
        "GymnasiumEnv",
        "GymnasiumVectorEnv",
        "Gym3Env",
        "FiveValueEnv",
        pytest.param("BraxEnv", marks=pytest.mark.integration),
        pytest.param("SB3VecEnv", marks=pytest.mark.integration),
    ],
)
def test_an_adapter_refuses_bad_params(name):
    client({"BraxEnv": "brax", "SB3VecEnv": "stable_baselines3"}.get(name, "jaxenvs"))
    env, params = jaxenvs.make("GoRight-v0")
    for value, words in [(0, "1 or more, not 0"), (np.ones(5, int), r"not \(5,\)")]:
        with pytest.raises(ValueError, match=words):
            getattr(adapters, name)((env, params.replace(max_steps_in_episode=value)))


def test_each_world_of_a_batch_takes_its_own_value():
    env, params = jaxenvs.make("GoRight-v0")
    envs = adapters.GymnasiumVectorEnv(
        (env, params.replace(max_steps_in_episode=np.r_[2, 1, 3])), 3
    )
    assert envs.get_attr("max_steps_in_episode") == (2, 1, 3)
    with pytest.raises(ValueError, match="1 or more, not -1"):
        envs.set_attr("max_steps_in_episode", -1)


@pytest.mark.parametrize(
    "wrap",
    [
        FlattenObservation,
        ImageObservation,
        lambda env: FrameStack(LogWrapper(env), keys=["observation"]),
        lambda env: adapters.FiveValueEnv(LogWrapper(env), flatten=False),
    ],
)
def test_a_wrapper_refuses_bad_params_in_reset_and_step(wrap):
    bare, params = jaxenvs.make("FetchPickAndPlace-v2")
    env, params = wrap(bare), params.replace(object_mass_scale=-1.0)
    for call in (lambda: env.reset(KEY, params), lambda: env.step(KEY, None, None, params)):
        with pytest.raises(ValueError, match="object_mass_scale"):
            call()


def five_values():
    env = adapters.FiveValueEnv(jaxenvs.make("GoRight-v0"))
    jax.eval_shape(lambda: env.step(KEY, env.reset(KEY)[1], 1))
    return env, env._env, env.unwrapped


def vector():
    envs = adapters.GymnasiumVectorEnv(jaxenvs.make("GoRight-v0"), 2, render_mode="rgb_array")
    envs.reset()
    envs.envs[0].step(1)
    envs.render()
    return envs, envs.envs[0].jax_env


def robot():
    env = adapters.GymnasiumEnv(jaxenvs.make("MetaWorld/reach-v3"), render_mode="depth_array")
    env.step(env.expert(env.reset()[0]))
    env.render()
    return env, env.jax_env, env.jax_env.renderer


def pictures():
    env = ImageObservation(jaxenvs.make("FetchPickAndPlace-v2")[0], 8)
    jax.eval_shape(lambda: jaxenvs.rollout(env, env.default_params, None, KEY, 2, 1))
    return env, env.unwrapped, env.renderer


@pytest.mark.parametrize(
    "use",
    [
        five_values,
        *(pytest.param(x, marks=pytest.mark.integration) for x in (vector, robot, pictures)),
    ],
)
def test_what_is_dropped_is_freed(use):
    references = list(map(weakref.ref, use()))
    for _ in references:  # Each may be held by the programs of the one before.
        gc.collect()
    assert [reference() for reference in references] == [None] * len(references)
