"""The bytes from `get_state`, whole and damaged."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from flax import serialization

from jaxenvs.adapters import Gym3Env, GymnasiumEnv
from tests.adapters.support import assert_same

DATA = Path(__file__).parents[1] / "data"


def test_no_flipped_bit_or_cut_goes_unnoticed():
    env = GymnasiumEnv("GoRight-v0", seed=0)
    env.reset()
    saved = env.get_state()
    bits = np.random.default_rng(0).integers(8, size=len(saved))
    for at, bit in enumerate(bits):
        flipped = saved[:at] + bytes([saved[at] ^ 1 << bit]) + saved[at + 1 :]
        for damaged in (flipped, saved[:at]):
            with pytest.raises(ValueError, match="The state"):
                env.set_state(damaged)
    assert env.get_state() == saved


@pytest.mark.parametrize("own", ["{", "{}", '{"generator": {"bit_generator": "PCG64"}}'])
def test_one_damaged_state_of_version_1_leaves_every_world_as_it_was(own):
    env, other = Gym3Env("GoRight-v0", 3, seed=0), Gym3Env("GoRight-v0", 3, seed=5)
    before, (*whole, last) = env.get_state(), other.get_state()
    record = serialization.msgpack_restore(last) | {"version": 1, "own": own}
    del record["checksum"], record["tasks"]
    with pytest.raises(ValueError, match="The state is damaged"):
        env.set_state([*whole, serialization.msgpack_serialize(record)])
    assert env.get_state() == before


def test_the_sample_of_version_2():
    env, expected = GymnasiumEnv("GoRight-v0", seed=5), GymnasiumEnv("GoRight-v0", seed=0)
    env.reset()
    env.set_state((DATA / "state-goright-v2.msgpack").read_bytes())
    expected.reset()
    expected.step(1)
    assert_same((env.step(1), env.reset()), (expected.step(1), expected.reset()))


def test_the_sample_goal_checkpoint_of_version_2():
    options = {"env_name": "reach-v3", "num_goals": 2}
    env, expected = (gym.make("jaxenvs/MT1", **options, seed=seed).unwrapped for seed in (9, 0))
    env.load_checkpoint(json.loads((DATA / "goals-v2.json").read_text()))
    assert env.get_checkpoint() == expected.get_checkpoint()


def test_the_sample_of_version_3():
    env = GymnasiumEnv("MetaWorld/reach-v3", seed=5)
    env.reset()
    saved = (DATA / "state-metaworld-v3.msgpack").read_bytes()
    env.set_state(saved)
    assert env._batch.params.colour_jitter == 0.5 and env._batch.states.look_seed == 158232237
