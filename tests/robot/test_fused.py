"""What a robot environment does on the default backend, where its step is a few kernels."""

import jax
import jax.flatten_util
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.kernel import Fuser
from jaxenvs.metaworld.tasks import built_in_tasks

KEY, ACTION = jax.random.key(0), np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("MetaWorld/MT50", {}),
        ("MetaWorld/MT50", {"reward_function_version": "v1"}),
        ("FetchRearrangement6-v1", {}),
        ("FetchSlide-v4", {}),
    ],
)
def test_no_built_in_task_is_left_to_xla(env_id, options, monkeypatch):
    fuse, results = Fuser.__call__, []
    monkeypatch.setattr(Fuser, "__call__", lambda *x: results.append(fuse(*x)) or results[-1])
    env, params = jaxenvs.make(env_id, **options)
    obs, state = jax.eval_shape(env.reset, KEY, params)
    jax.eval_shape(env.step, KEY, state, jax.eval_shape(env.expert, obs), params)
    assert results and all(results)


@pytest.mark.parametrize("version", ["v2", "v1"])
@pytest.mark.integration
def test_every_tasks_fused_observation_and_reward_are_xlas(version):
    def with_fuser(is_fused):
        env, params = jaxenvs.make("MetaWorld/MT50", reward_function_version=version)
        env._fuser = env._fuser if is_fused else None
        return env, params

    (env, params), (plain, _) = with_fuser(True), with_fuser(False)
    every = params.replace(task_id=np.arange(50))
    steps = jaxenvs.rollout(
        env, every, lambda _, obs: env.expert(obs), KEY, 50, 120, keep_states=True
    )
    step = jax.jit(jax.vmap(jax.vmap(lambda *x: plain.step_env(KEY, *x, params))))
    obs, _, reward, _, info = step(steps.state, steps.action)
    np.testing.assert_allclose(steps.info["final_observation"], obs, atol=2e-6)
    # A reward can jump, and rounding may put a step on the other side.
    assert np.isclose(steps.reward, reward, rtol=1e-3, atol=1e-3).mean(0).min() > 0.98
    assert (steps.info["success"] != info["success"]).sum() <= 1


@pytest.mark.parametrize("env_id", ["MetaWorld/door-open-v3", "FetchPickAndPlace-v2"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_number_anywhere_in_the_physics_sets_diverged(env_id, value):
    env, params = jaxenvs.make(env_id)
    state = env.reset(KEY, params)[1]
    flat, unflatten = jax.flatten_util.ravel_pytree(state.physics)

    def diverges(place):
        broken = state.replace(physics=unflatten(flat.at[place].set(value, mode="drop")))
        return env.step(KEY, broken, ACTION, params)[-1]["diverged"]

    found = jax.jit(jax.vmap(diverges))(np.arange(len(flat) + 1))
    assert found.tolist() == [True] * len(flat) + [False]


@pytest.mark.parametrize(
    ("change", "reward"),
    [
        (lambda x: jax.scipy.special.erf(0 * x + 1), 0.8427),  # which no kernel can compute
        (lambda x: jnp.maximum(0 * jnp.sqrt(-1 - x), 1).clip(0, 2), None),
    ],
)
def test_a_users_reward_has_xlas_value_and_keeps_its_nan(change, reward):
    class Changed(built_in_tasks()["reach-v3"]):
        def score(self, w):
            outcome = super().score(w)
            return outcome._replace(reward=change(outcome.reward))

    env, params = jaxenvs.make("MetaWorld/custom", tasks=[Changed])
    *_, paid, _, _, info = env.step(KEY, env.reset(KEY, params)[1], ACTION, params)
    assert info["diverged"] == (reward is None)
    assert paid == pytest.approx(env.lowest_return(500) if reward is None else reward, abs=1e-4)


def test_a_task_that_is_edited_gets_no_stale_kernel():
    class Paid(built_in_tasks()["reach-v3"]):
        def score(self, w):
            return super().score(w)._replace(reward=self.wage)

    for Paid.wage in (1.0, 2.0):
        env, params = jaxenvs.make("MetaWorld/custom", tasks=[Paid])
        assert env.step(KEY, env.reset(KEY, params)[1], ACTION, params)[2] == Paid.wage
