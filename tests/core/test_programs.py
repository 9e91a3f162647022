"""A dropped environment is freed, with its programs and its threads."""

import copy
import gc
import pickle
import weakref
from typing import NamedTuple

import chex
import gymnasium
import jax
import numpy as np
import psutil
import pytest

import jaxenvs
from jaxenvs.core.transforms import programs
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.goright import GoRight
from jaxenvs.host import from_gymnasium
from jaxenvs.train import train
from jaxenvs.wrappers import ImageObservation

pytestmark = pytest.mark.usefixtures("quick_compiles")

KEY = jax.random.key(0)


class Adder:
    def __init__(self, amount):
        self.amount = amount

    @owned_jit(2)
    def add(self, x, times):
        return x + self.amount * len(range(times))


def test_a_program_is_traced_once_and_is_not_shared_with_copies():
    add = owned_jit()(chex.assert_max_traces(lambda owner, x: x + owner.amount, n=1))
    first = Adder(1)
    assert [add(first, x) for x in (1, 2)] == [2, 3]

    first = Adder(1)
    assert (first.add(0, 2), first.add(0, 3)) == (2, 3)
    for other in (copy.copy(first), copy.deepcopy(first), pickle.loads(pickle.dumps(first))):
        other.amount = 10
        assert other.add(0, 2) == 20


def test_an_owner_needs_no_attributes():
    class Pair(NamedTuple):
        amount: int

    assert [Adder.add(Pair(amount), 0, 1) for amount in (1, 2)] == [1, 2]


def test_an_owner_keeps_only_its_latest_programs(monkeypatch):
    monkeypatch.setattr(programs, "_KEPT_PER_OWNER", 2)
    env, params = jaxenvs.make("GoRight-v0")
    policies = [lambda key, obs: 0 for _ in range(3)]
    for policy in policies:
        jax.eval_shape(lambda policy=policy: jaxenvs.rollout(env, params, policy, KEY, 1, 1))
    first = weakref.ref(policies.pop(0))
    gc.collect()
    assert first() is None


def use_and_drop(env_id, **options):
    env, params = jaxenvs.make(env_id, **options)

    def policy(key, obs):
        return env.action_space(params).sample(key)

    jax.block_until_ready(jaxenvs.rollout(env, params, policy, KEY, 4, 1))
    return weakref.ref(env)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("GoRight-v0", {}),
        *(
            pytest.param(*case, marks=pytest.mark.integration)
            for case in [
                ("MetaWorld/custom", {"tasks": ["reach-v3", "door-open-v3"], "threads": 4}),
                ("MetaWorld/reach-v3", {"backend": "mjx"}),
                ("FetchPickAndPlace-v2", {"threads": 4}),
            ]
        ),
    ],
)
def test_a_dropped_environment_is_freed(env_id, options):
    process, held = psutil.Process(), []
    for _ in range(2):
        env = use_and_drop(env_id, **options)
        gc.collect()
        assert env() is None
        held.append((process.num_threads(), len(process.memory_maps(grouped=False))))
    (threads, maps), (later_threads, later_maps) = held
    assert later_threads <= threads
    assert later_maps < maps + 50


def test_a_dropped_host_environment_closes_its_simulators():
    closed = []

    class Watched(gymnasium.Wrapper):
        def close(self):
            closed.append(True)

    def use():
        env, params = from_gymnasium(lambda: Watched(gymnasium.make("CartPole-v1")), 2)
        jax.block_until_ready(jaxenvs.rollout(env, params, None, KEY, 2, 3))
        assert not closed

    use()
    jax.effects_barrier()
    for _ in range(2):  # The environment goes first, and then JAX's entries for its programs.
        gc.collect()
    assert closed == [True, True]


@pytest.mark.integration
def test_training_keeps_no_environment(tmp_path):
    def environments():
        gc.collect()
        return sum(type(each) is GoRight for each in gc.get_objects())

    before = environments()
    train("GoRight-v0", tmp_path, quiet=True, total_steps=64, num_envs=4, num_steps=16)
    assert environments() <= before


@pytest.mark.integration
@pytest.mark.parametrize("use", ["wrapper", "renderer"])
def test_a_traced_program_can_be_batched_after_its_owner_is_gone(use):
    env, params = jaxenvs.make("MetaWorld/reach-v3")

    def run(key):
        if use == "renderer":
            own = jaxenvs.make("MetaWorld/reach-v3")[0]
            return own.render(env.reset(key, params)[1], width=8, height=8)
        own = ImageObservation(env, 8)
        return own.step(key, own.reset(key, params)[1], np.zeros(4), params)[2]

    compiled = jax.jit(run)
    one = jax.eval_shape(compiled, KEY)
    for _ in range(2):
        gc.collect()
    assert jax.eval_shape(jax.vmap(compiled), jax.random.split(KEY, 3)).shape == (3, *one.shape)
