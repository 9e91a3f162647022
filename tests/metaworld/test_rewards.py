"""Observations, rewards and starts against states that record_states.py took from the original."""

import copy
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenvs.metaworld import BENCHMARKS, Outcome
from jaxenvs.metaworld.stage import frame, stage_of
from jaxenvs.metaworld.task import MEMORY_SIZE
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.metaworld.variations import goal_sets

pytestmark = pytest.mark.usefixtures("quick_compiles")
STATES = Path(os.environ.get("JAXENVS_RECORDED_STATES", Path(__file__).with_name("states")))
every_task = pytest.mark.parametrize("name", BENCHMARKS["MT50"])


@cache
def recorded(name):
    return dict(np.load(STATES / f"{name}.npz"))


def replay(stage, episode):
    """Our observations and outcomes on one episode's states."""
    stage = copy.copy(stage)
    # The original's settled state has whatever a disturbance stands for.
    stage.task = copy.copy(stage.task)
    stage.task.disturbance = lambda variation: {}
    stage.rest = stage.rest.replace(qpos=episode["rest_qpos"])
    stage.settled_qpos = episode["settled_qpos"]
    variation = episode["variation"]
    mocap_pos = stage.initial_state(variation)[1].astype(float)

    def step(memory, state):
        w = stage.moment(variation, state["qpos"], mocap_pos)
        w.action, w.touching, w.memory = state["action"], state["touching"] > 0, memory
        v1 = stage.outcome(w, "v1")
        w.memory = memory  # scoring has replaced it
        v2 = stage.outcome(w, "v2")
        return w.memory, (jnp.append(frame(w), w.observed_goal), jnp.stack(v1[:2]), jnp.stack(v2))

    states = {key: episode[key] for key in ("qpos", "action", "touching")}
    _, steps = jax.lax.scan(step, jnp.zeros(MEMORY_SIZE), states)
    return stage.first_observation(variation), *steps


def replay_all(name):
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_disable_most_optimizations", True)
    stage = stage_of(built_in_tasks()[name])
    keys = ("variation", "rest_qpos", "settled_qpos", "qpos", "action", "touching")
    episodes = {key: jnp.asarray(recorded(name)[key], float) for key in keys}
    return jax.device_get(jax.jit(jax.vmap(lambda episode: replay(stage, episode)))(episodes))


@pytest.fixture(scope="module")
def double_precision():
    """A process for float64: v1 multiplies distances by 1,000, and this is a test of formulas.

    JAX remembers the type that it first gave a NumPy constant, so one process cannot do both.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@every_task
def test_observations_rewards_and_success_match_the_original(name, double_precision):
    data = recorded(name)
    first_obs, obs, v1, v2 = double_precision.submit(replay_all, name).result()
    np.testing.assert_allclose(obs, data["obs"], atol=1e-5, err_msg="observation")
    np.testing.assert_allclose(first_obs, data["first_obs"], atol=1e-3, err_msg="first observation")
    for version, ours in (("v2", np.array(v2)), ("v1", np.array(v1))):
        for column, field in enumerate(Outcome._fields[: ours.shape[-1]]):
            expected = data[version][..., column]
            np.testing.assert_allclose(
                ours[..., column], expected, 1e-4, 1e-4, err_msg=f"{version} {field}"
            )


@every_task
def test_the_recording_holds_solved_and_unsolved_states(name):
    assert set(np.unique(recorded(name)["v2"][..., 1])) == {0, 1}


@every_task
def test_starts_come_from_the_originals_distribution(name):
    data, task = recorded(name), built_in_tasks()[name]
    np.testing.assert_allclose(
        [task.variations.low, task.variations.high], [data["low"], data["high"]], atol=1e-7
    )
    np.testing.assert_allclose(task.hand_range, data["hand_range"], atol=1e-7)
    # The same seed gives the same draws only if the same ones are rejected.
    ours = goal_sets([task.variations], int(data["seed"]))[0, :, : len(data["low"])]
    np.testing.assert_allclose(ours, data["goal_set"], atol=1e-6)
