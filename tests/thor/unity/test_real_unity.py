"""Runs only with `JAXENVS_REAL_UNITY=1`, since it downloads and starts Unity."""

import os

import jax
import pytest

import envs_thor_bridge

IS_WANTED = os.environ.get("JAXENVS_REAL_UNITY") == "1"
pytestmark = [
    pytest.mark.may_skip,
    pytest.mark.skipif(not IS_WANTED, reason="set JAXENVS_REAL_UNITY=1 to start Unity"),
]


@pytest.fixture(autouse=True)
def home():
    """Keep the user's display, and the build in their home folder."""


def test_a_random_agent_in_real_unity():
    controller = {"frame_width": 160, "frame_height": 120}
    controller["platform"] = os.environ.get("JAXENVS_THOR_PLATFORM")
    override = {
        "preset": "MultiTask4",
        "max_episode_steps": 20,
        "controller_parameters": controller,
    }
    env, params = envs_thor_bridge.make(config_override=override, num_envs=2)

    def run(key):
        def advance(state, key):
            obs, state, *_, info = env.step(key, state, env.action_space(params).sample(key))
            return state, (obs["env_obs"], info)

        return jax.lax.scan(advance, env.reset(key)[1], jax.random.split(key, 50))[1]

    with env:
        frames, info = jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(0)))
    assert frames.shape == (2, 50, 120, 160, 3)
    assert frames.std(axis=1).mean() > 1
    assert info["truncated"].sum() == 4
    assert info["action_success"].any() and not info["simulator_restarted"].any()
