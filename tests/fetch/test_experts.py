"""The scripted experts solve whole episodes, and the objects are still in place at the end."""

import jax
import numpy as np
import pytest

import jaxenvs

RATES = {
    "FetchPickAndPlace-v2": 0.95,
    "FetchRearrangement1-v1": 0.9,
    "FetchRearrangement2-v1": 0.9,
    "FetchRearrangement3-v1": 0.9,
    "FetchRearrangement4-v1": 0.7,
    "FetchRearrangement6-v1": 0.7,
}


def success_rate(env_id, episodes, backend, steps=None):
    env, params = jaxenvs.make(env_id, backend=backend)
    steps = steps or params.max_steps_in_episode
    run = jaxenvs.rollout(
        env, params, lambda _, obs: env.expert(obs), jax.random.key(0), episodes, steps
    )
    run = jax.device_get(run)
    assert not (run.info["diverged"] | run.info["overflow"]).any()
    assert np.abs(run.action).max() <= 1
    np.testing.assert_array_equal(run.info["success"], run.info["is_success"])
    solved = (run.info["success"][-1] == 1) & ~run.terminated.any(0)
    full_reward = len(env.objects) if "Rearrangement" in env_id else 0
    assert (run.reward[-1, solved] == full_reward).all()
    print(f"{env_id} on {backend}: {solved.sum()} of {episodes}")
    return solved.mean()


@pytest.mark.parametrize(
    ("env_id", "episodes", "steps"),
    [("FetchPickAndPlace-v2", 20, 50), ("FetchRearrangement6-v1", 6, 220)],
)
def test_a_few_episodes(env_id, episodes, steps, quick_compiles):
    assert success_rate(env_id, episodes, "native", steps) >= RATES[env_id]


@pytest.mark.slow
@pytest.mark.parametrize("env_id", RATES)
def test_rates_on_native(env_id):
    assert success_rate(env_id, 50, "native") >= RATES[env_id]


@pytest.mark.slow
@pytest.mark.parametrize(
    "env_id", ["FetchPickAndPlace-v2", "FetchRearrangement2-v1", "FetchRearrangement6-v1"]
)
def test_rates_on_mjx(env_id):
    assert success_rate(env_id, 8, "mjx") >= RATES[env_id]
