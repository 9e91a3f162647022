"""Which backend `auto` stands for."""

import copy
import dataclasses

import gymnasium as gym
import jax
import pytest

import jaxenvs
from jaxenvs.physics import make_stepper, resolve_backend
from tests.physics.engine import scenes

pytestmark = pytest.mark.usefixtures("real_auto")


@pytest.mark.parametrize(
    ("env_id", "options", "backend"),
    [
        ("MetaWorld/reach-v3", {}, "mjx"),
        ("MetaWorld/stick-pull-v3", {"threads": 1}, "mjx"),
        ("FetchPickAndPlace-v2", {}, "mjx"),
        ("FetchRearrangement3-v1", {}, "native"),
        ("MetaWorld/reach-v3", {"tuned": False}, "native"),
    ],
)
def test_a_cpu_gets_the_faster_engine(env_id, options, backend):
    assert jaxenvs.make(env_id, **options)[0].backend == backend


def test_a_cpu_takes_a_scene_that_the_tuned_engine_refuses():
    model = copy.copy(scenes.pendulum().model)
    model.dof_frictionloss[:] = 0.01
    refused = dataclasses.replace(scenes.pendulum(), model=model)
    assert resolve_backend("auto", [scenes.pendulum()]) == "mjx"
    assert resolve_backend("auto", [scenes.pendulum(), refused]) == "native"
    states, inputs = scenes.rummage(refused, 1)
    state, _ = make_stepper([refused])(0, *scenes.world((states, inputs), 0))
    assert (state.qpos != states.qpos[0]).any()


def test_without_hints_a_cpu_gets_the_c_engine(monkeypatch):
    monkeypatch.setenv("JAXENVS_PLAIN_XLA", "1")
    assert jaxenvs.make("MetaWorld/reach-v3")[0].backend == "native"


def test_an_accelerator_gets_the_tuned_engine(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert jaxenvs.make("FetchRearrangement3-v1")[0].backend == "mjx"


@pytest.mark.parametrize(("worlds", "backend"), [(2, "native"), (64, "mjx")])
@pytest.mark.parametrize(
    ("env_id", "options"),
    [("FetchPickAndPlace-v2", {}), ("Meta-World/MT1", {"env_name": "reach-v3"})],
)
def test_an_adapter_knows_how_many_worlds_it_steps(env_id, options, worlds, backend):
    assert gym.make_vec(env_id, worlds, **options).unwrapped._batch.env.backend == backend


@pytest.mark.parametrize("backend", ["mjx", "native"])
@pytest.mark.parametrize("threads", [0, -3, 1.5])
def test_a_bad_number_of_threads_is_refused(backend, threads):
    with pytest.raises(ValueError, match="`threads` must be a whole number, 1 or more"):
        jaxenvs.make("MetaWorld/reach-v3", backend=backend, threads=threads)
